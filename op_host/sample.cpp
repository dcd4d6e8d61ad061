#include "op_host/sample.h"

#include <algorithm>

#include "op_host/errors.h"
#include "op_host/integer.h"
#include "op_host/tile_shape.h"
#include "op_host/ub_plan.h"

namespace ascend_kernels::sampling {
namespace {

// A pane is `capacity` floats. Philox needs five in even banks and two in odd ones, and the cut,
// which reads tiles of two panes, borrows those.
SampleBuffers PlaceBuffers(DType dtype, const Platform& platform) {
  SampleBuffers at{};
  uint32_t even = 0, odd = 0, stream = 0;
  UbPlan plan(platform);
  plan.Add(even, Bank::kEven, 5 * sizeof(float));
  plan.Add(odd, Bank::kOdd, 2 * sizeof(float));
  plan.Add(stream, Bank::kEither, 2 * sizeof(float));
  for (uint32_t* pane : {&at.list_logits, &at.list_indices, &at.ramp}) {
    plan.Add(*pane, Bank::kEither, sizeof(float));
  }
  plan.Add(at.partials, Bank::kOdd, 1, kRepeatBytes);
  constexpr int64_t kBitsBytes = kMaxRepeats * kLanes / 8;
  for (uint32_t& bits : at.bits) plan.Add(bits, Bank::kEither, 0, kBitsBytes);
  plan.Add(at.results, Bank::kEither, 0, 2 * kRepeatBytes);
  plan.Add(at.mailbox, Bank::kEither, 0, kMailboxBytes);
  // Whole pairs of repeats keep every pane in its area's banks.
  at.capacity = static_cast<uint32_t>(
      RoundDown(std::min<int64_t>(plan.Capacity(), kMaxRepeats / 2 * kLanes), 2 * kLanes));
  at.total = plan.Place(at.capacity);

  const uint32_t pane = at.capacity * sizeof(float);
  for (uint32_t word = 0; word < 4; ++word) at.words[word] = even + word * pane;
  at.even_temp = even + 4 * pane;
  at.odd_temps[0] = at.groups = odd;
  at.odd_temps[1] = odd + pane;
  // Two 16-bit slots and a widened tile take the room of two float32 slots.
  const auto slot = static_cast<uint32_t>(at.capacity * ElementBytes(dtype));
  at.cut_tiles = {{even, even + 2 * slot}, even + 2 * pane, odd + pane, stream, 2 * at.capacity};
  at.race_tiles = {{stream, stream + slot}, stream + pane, at.ramp + pane / 2, even, at.capacity};
  return at;
}

// Whether the options let a row need noise for more tokens than a shortlist holds.
bool MayKeepMany(const SampleCall& call, int64_t capacity) {
  const bool is_greedy = !call.columns[kTemperature] && call.filters.temperature == 0.0f;
  const int64_t top_k = call.columns[kTopK] ? 0 : call.filters.top_k;
  return !is_greedy && !(0 < top_k && top_k <= capacity / 2) && call.logits.sizes[1] > capacity;
}

// The number of slices that ends the race soonest if every token needs noise.
int64_t ChooseSlices(int64_t rows, int64_t length, const Platform& platform) {
  constexpr double kSliceTokens = 2048;  // Beginning a slice takes as long as their noise.
  constexpr double kMergeCycles = 50;    // For each slice of a row.
  const double token_cycles = platform.arch == Arch::k950 ? 1.6 : 7.7;
  const int64_t cores = platform.cores;
  // Rows differ in how much noise they need, which leaves cores idle for about half a slice.
  const auto cost = [&](int64_t slices) {
    const double slice = (CeilDiv(length, slices) + kSliceTokens) * token_cycles;
    return (CeilDiv(rows * slices, cores) + 0.5) * slice + slices * kMergeCycles +
           StartCycles(std::min(rows * slices, cores), platform);
  };
  int64_t best = 1;
  // Most rows need far less noise than that, so sharing has to promise a clear gain.
  double least = 0.75 * cost(1) - 2 * kSmallLaunchCycles;
  for (int64_t slices = 2; slices <= std::min<int64_t>(kMostSlices, cores); ++slices) {
    if (cost(slices) < least) best = slices, least = cost(slices);
  }
  return best;
}

}  // namespace

SampleTiling TileSample(const SampleCall& call, const Platform& platform) {
  RequireExactCopies(platform);
  SampleTiling tiling{};
  tiling.rows = call.logits.sizes[0];
  tiling.row_stride = call.logits.strides[0];
  tiling.length = static_cast<int32_t>(call.logits.sizes[1]);
  tiling.filters = call.filters;
  tiling.noise = call.Noise();
  tiling.with_logprobs = call.with_logprobs;
  for (uint32_t column = 0; column < kColumns; ++column) {
    if (!call.columns[column]) continue;
    const auto words = static_cast<uint32_t>(ElementBytes(call.columns[column]->dtype) / 4);
    tiling.columns[column] = {call.columns[column]->strides[0] * words, words};
  }
  tiling.ub = PlaceBuffers(call.logits.dtype, platform);

  const int64_t slices = MayKeepMany(call, tiling.ub.capacity)
                             ? ChooseSlices(tiling.rows, tiling.length, platform)
                             : 1;
  // Slices start where memory's pieces do.
  tiling.slice_length = static_cast<int32_t>(RoundUp(CeilDiv(tiling.length, slices), 2 * kLanes));
  tiling.slices = static_cast<int32_t>(CeilDiv(tiling.length, tiling.slice_length));
  return tiling;
}

}  // namespace ascend_kernels::sampling
