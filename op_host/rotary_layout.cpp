// How the rotary kernels' data lies in UB.
#include <numeric>

#include "op_host/rotary_problem.h"

namespace ascend_kernels::rotary {
namespace {

constexpr uint32_t kBlockFloats = kBlockBytes / sizeof(float);
constexpr int64_t kTableElements = 2048;  // Of a small buffer for a table.

// The axis that is inner in memory is inner in the tile, so that copies are long. Sums are quicker
// with heads outermost, if a row alone copies well.
bool HeadsAreInner(const Problem& problem, int64_t row_bytes) {
  if (problem.Sums() && row_bytes % 256 == 0) return false;
  return problem.positions.size == 1 ||
         (problem.heads.size > 1 &&
          problem.heads.strides[kRotaryOut] < problem.positions.strides[kRotaryOut]);
}

bool Adjacent(const Loop& axis, uint32_t first, uint32_t second, int64_t width) {
  return axis.strides[first] == width && axis.strides[second] == width;
}

Swap ChooseSwap(const Problem& problem, const RotaryTiling& tiling) {
  const bool has_words = problem.Bytes() == 2 && tiling.layout.row_pitch % 2 == 0 &&
                         problem.platform.arch != Arch::k310P;
  if (tiling.interleave != 0) return has_words ? Swap::kPairs : Swap::kGather;
  if (tiling.layout.packed == 0 && tiling.partner_distance % kBlockFloats == 0) {
    return Swap::kBlocks;
  }
  return has_words && tiling.partner_distance % 2 == 0 ? Swap::kWords : Swap::kGather;
}

// A whole row is loaded as it is. Of a longer one, the sines start on a block.
void LayOutCache(int64_t block, RotaryTiling& tiling) {
  RotaryCache& cache = tiling.cache;
  cache.pairs = cache.ub_sin_start = tiling.segments * tiling.table_cols / 2;
  if (cache.pairs < cache.all_pairs)
    cache.ub_sin_start = static_cast<uint32_t>(RoundUp(cache.pairs, block));
  tiling.layout.table_pitch = cache.ub_pitch =
      static_cast<uint32_t>(RoundUp(2 * cache.ub_sin_start, block));
}

}  // namespace

void ChooseLayout(const Problem& problem, RotaryTiling& tiling) {
  RotaryLayout& layout = tiling.layout;
  const uint32_t cols = tiling.cols;
  const int64_t block = kBlockBytes / problem.Bytes();
  layout.heads_inner = HeadsAreInner(problem, cols * problem.Bytes());
  const Loop& inner = layout.heads_inner != 0 ? problem.heads : problem.positions;
  const bool flat_tables = !problem.options.Cached() &&
                           (problem.positions.size == 1 ||
                            Adjacent(problem.positions, kRotaryCos, kRotarySin, tiling.table_cols));
  layout.packed = cols % block != 0 && tiling.segments == 1 && tiling.table_cols > 0 &&
                  Adjacent(inner, kRotaryOut, kRotaryX, cols) && (flat_tables || !problem.Sums());
  const auto padded = static_cast<uint32_t>(tiling.segments * RoundUp(cols, block));
  layout.row_pitch = layout.packed != 0 ? cols : padded;
  layout.table_pitch = layout.packed != 0 && flat_tables ? tiling.table_cols : padded;
  if (problem.options.Cached()) LayOutCache(block, tiling);
  layout.period = std::lcm(layout.row_pitch, kBlockFloats);
  tiling.partner_distance = tiling.interleave != 0 ? 1
                            : tiling.segments == 2 ? padded / 2
                                                   : tiling.table_cols / 2;
  tiling.swap = ChooseSwap(problem, tiling);
  layout.gathers_tables = problem.options.Cached()
                              ? tiling.swap != Swap::kBlocks
                              : layout.table_pitch != layout.row_pitch ||
                                    (layout.heads_inner != 0 && layout.period != layout.row_pitch);
}

// Where many heads share a table, small buffers for it leave room for larger tiles. Those keep more
// bytes on their way from memory, which hides its latency.
std::optional<int64_t> MostPositions(const Problem& problem, const RotaryLayout& layout) {
  constexpr int64_t kFullTileElements = 6144;
  // Each tile of a sum has work to finish, which makes tiles of few positions slow.
  if (problem.Sums()) return {};
  const uint32_t seed_pitch = layout.heads_inner != 0 ? layout.period : layout.row_pitch;
  const int64_t most = kTableElements / std::max(seed_pitch, layout.table_pitch);
  const bool fills_tile = most * problem.heads.size * layout.row_pitch >= kFullTileElements;
  if (!fills_tile && most < problem.positions.size) return {};
  return most;
}

UbPlan PlanBuffers(const Problem& problem, RotaryTiling& tiling) {
  const bool sums = problem.Sums();
  const int64_t bytes = problem.Bytes();
  const bool widens = bytes != sizeof(float);
  const int64_t table_bytes =
      sums ? sizeof(float) : ElementBytes(problem.operands[kRotaryCos].dtype);
  RotaryBuffers& at = tiling.ub;
  UbPlan plan(problem.platform);
  const bool small_tables = MostPositions(problem, tiling.layout).has_value();
  const auto add_table = [&](uint32_t& offset, Bank bank, int64_t element_bytes) {
    if (small_tables) return plan.Add(offset, bank, 0, kTableElements * element_bytes);
    plan.Add(offset, bank, element_bytes);
  };
  for (uint32_t slot = 0; slot < kSlots; ++slot) {
    plan.Add(at.slots[kRotaryOut][slot], sums && !widens ? Bank::kOdd : Bank::kEither, bytes);
    plan.Add(at.slots[kRotaryX][slot], widens ? Bank::kEither : Bank::kEven, bytes);
    if (!problem.options.Cached())
      add_table(at.slots[kRotaryCos][slot], Bank::kEither, table_bytes);
    add_table(at.slots[kRotarySin][slot], Bank::kEither, table_bytes);
  }
  plan.Add(at.x, Bank::kEven, sizeof(float));
  plan.Add(at.swapped, sums ? Bank::kEven : Bank::kOdd, sizeof(float));
  plan.Add(at.cos, Bank::kOdd, sizeof(float));
  plan.Add(at.sin, sums ? Bank::kOdd : Bank::kEven, sizeof(float));
  add_table(at.signs, Bank::kOdd, sizeof(float));
  if (tiling.swap == Swap::kWords) plan.Add(at.partners, Bank::kEither, sizeof(uint32_t) / 2);
  if (tiling.swap == Swap::kGather) plan.Add(at.partners, Bank::kEither, sizeof(uint32_t));
  if (tiling.swap != Swap::kBlocks && tiling.transpose != 0) {
    add_table(at.seed_partners, Bank::kEither, sizeof(uint32_t));
  }
  if (tiling.layout.gathers_tables != 0)
    add_table(at.table_offsets, Bank::kEither, sizeof(uint32_t));
  if (tiling.table_cols < tiling.cols)
    plan.Add(at.passing, Bank::kEither, 0, kMaxRepeats * kLanes / 8);
  if (sums) {
    if (widens) plan.Add(at.grad, Bank::kOdd, sizeof(float));
    plan.Add(at.cos_total, Bank::kEven, sizeof(float));
    plan.Add(at.sin_total, Bank::kEven, sizeof(float));
  }
  return plan;
}

int64_t FinishLayout(const Problem& problem, RotaryTiling& tiling) {
  RotaryLayout& layout = tiling.layout;
  const bool heads_inner = layout.heads_inner != 0;
  const uint32_t inner = heads_inner ? tiling.tile_heads : tiling.tile_positions;
  const uint32_t outer = heads_inner ? tiling.tile_positions : tiling.tile_heads;
  layout.group_pitch =
      static_cast<uint32_t>(RoundUp(inner * layout.row_pitch, kBlockBytes / problem.Bytes()));
  layout.tile_elements = outer * layout.group_pitch;
  layout.seed_pitch = layout.row_pitch;
  if (heads_inner && !problem.Sums()) {
    layout.seed_pitch = layout.period = std::min(layout.period, layout.group_pitch);
  }
  layout.seed_elements =
      static_cast<uint32_t>(RoundUp(tiling.tile_positions * layout.seed_pitch, kBlockFloats));
  return std::max(layout.tile_elements, tiling.tile_positions * layout.table_pitch);
}

}  // namespace ascend_kernels::rotary
