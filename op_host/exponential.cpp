#include "op_host/exponential.h"

#include <algorithm>
#include <limits>

#include "op_host/errors.h"
#include "op_host/integer.h"
#include "op_host/tile_shape.h"
#include "op_host/ub_plan.h"

namespace ascend_kernels {
namespace {

bool IsContiguous(const TensorView& tensor) {
  int64_t expected = 1;
  for (size_t dim = tensor.Rank(); dim-- > 0; expected *= tensor.sizes[dim]) {
    if (tensor.sizes[dim] != 1 && tensor.strides[dim] != expected) return false;
  }
  return true;
}

float SmallestPositive(DType dtype) {
  if (dtype == DType::kFloat16) return 0x1p-24f;
  return dtype == DType::kBFloat16 ? 0x1p-133f : 0x1p-149f;
}

UbPlan PlanBuffers(DType dtype, const Platform& platform, ExponentialBuffers& at) {
  UbPlan plan(platform);
  for (uint32_t& slot : at.slots) plan.Add(slot, Bank::kEither, ElementBytes(dtype));
  for (uint32_t& word : at.words) plan.Add(word, Bank::kEven, sizeof(uint32_t));
  if (platform.arch == Arch::k950) return plan;
  plan.Add(at.even_temp, Bank::kEven, sizeof(uint32_t));
  for (uint32_t& temp : at.odd_temps) plan.Add(temp, Bank::kOdd, sizeof(uint32_t));
  plan.Add(at.ramp, Bank::kEither, 0, kRepeatBytes);
  return plan;
}

// The last draw of a row has fewer tiles than the others, which ChooseTile could not allow for.
void ChooseThreads(int64_t rows, int64_t capacity, const Platform& platform,
                   ExponentialTiling& tiling) {
  const bool in_registers = platform.arch == Arch::k950;
  const double thread_cycles = in_registers ? 1.0 : 4.5, tile_cycles = in_registers ? 300 : 5000;
  // The 950 draws about as fast as memory takes the results, which idles during the first tile.
  const double exposed = in_registers ? 0.5 : 0;
  const int64_t per_draw = kPhiloxWords * tiling.threads;
  const int64_t whole_draws = (tiling.elements - 1) / per_draw;
  const int64_t last_threads = std::min(tiling.threads, tiling.elements - whole_draws * per_draw);
  const int64_t busy_threads = std::min(tiling.threads, tiling.elements);
  const int64_t fewest_cuts = CeilDiv(busy_threads, capacity);
  double least = std::numeric_limits<double>::max();
  for (int64_t cuts = fewest_cuts; cuts < fewest_cuts + platform.cores; ++cuts) {
    const int64_t tile = RoundUp(CeilDiv(busy_threads, cuts), kLanes);
    const int64_t tiles_per_draw = CeilDiv(tiling.threads, tile);
    const int64_t tiles_per_row = whole_draws * tiles_per_draw + CeilDiv(last_threads, tile);
    const int64_t tiles = rows * tiles_per_row;
    // Beginning a tile costs more than starting a core, so the waves are as few as can be.
    const int64_t waves = CeilDiv(tiles, platform.cores), cores = CeilDiv(tiles, waves);
    const double cost =
        StartCycles(cores, platform) + (waves + exposed) * (tile * thread_cycles + tile_cycles);
    if (cost >= least) continue;
    least = cost;
    tiling.tile_threads = static_cast<uint32_t>(tile);
    tiling.tiles_per_draw = tiles_per_draw;
    tiling.tiles_per_row = tiles_per_row;
    tiling.tiles = tiles;
    tiling.cores = static_cast<uint32_t>(cores);
  }
}

ExponentialTiling Tile(const TensorView& out, int64_t rows, double lambd, int64_t grid_threads,
                       const Platform& platform) {
  RequireExactCopies(platform);
  if (!IsContiguous(out)) throw StridedError("the output is not contiguous");
  ExponentialTiling tiling{};
  tiling.elements = out.Elements() / rows;
  tiling.threads = grid_threads;
  tiling.scale = -1.0f / static_cast<float>(lambd);
  tiling.smallest = SmallestPositive(out.dtype);

  const UbPlan plan = PlanBuffers(out.dtype, platform, tiling.ub);
  ChooseThreads(rows, plan.Capacity(), platform, tiling);
  tiling.ub.total = plan.Place(tiling.tile_threads);
  return tiling;
}

}  // namespace

ExponentialTiling TileExponential(const TensorView& out, double lambd, int64_t grid_threads,
                                  const Platform& platform) {
  return Tile(out, 1, lambd, grid_threads, platform);
}

ExponentialTiling TileExponentialRows(const TensorView& out, double lambd, int64_t grid_threads,
                                      const TensorView& states, const Platform& platform) {
  ExponentialTiling tiling = Tile(out, out.sizes[0], lambd, grid_threads, platform);
  if (!IsContiguous(states)) throw StridedError("the generators' state is not contiguous");
  tiling.state_rows = out.sizes[0];
  return tiling;
}

}  // namespace ascend_kernels
