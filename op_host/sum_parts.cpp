#include "op_host/sum_parts.h"

#include "op_host/axes.h"
#include "op_host/tile_shape.h"
#include "op_host/ub_plan.h"

namespace ascend_kernels {

SumPartsTiling TileSumParts(const TensorView& output, int64_t outputs, int64_t parts,
                            int64_t part_stride, const Platform& platform) {
  std::vector<Axis<1>> outer = MergedAxes<1>({&output}, output.Rank());
  const bool has_row = !outer.empty() && outer.front().strides[0] == 1;
  const Axis<1> cols = has_row ? TakeTileAxis(outer, 1) : Axis<1>{};
  if (outer.size() + 2 > kSumPartsAxes) throw StridedError("too many strided axes");

  constexpr int64_t kBlock = kBlockBytes / sizeof(float);
  SumPartsTiling tiling{};
  UbPlan plan(platform);
  for (uint32_t slot = 0; slot < kSlots; ++slot) {
    plan.Add(tiling.terms[slot], Bank::kEven, sizeof(float));
    plan.Add(tiling.sums[slot], Bank::kOdd, sizeof(float));
  }
  const int64_t most = RoundDown(plan.Capacity() / parts, kBlock);
  if (most == 0) throw UnsupportedError("a sum has more parts than UB holds");
  const int64_t copies = outputs * Product(outer);
  // Twice the true work: this kernel is so short that fetching the code for a second tile
  // takes longer than starting a few more cores.
  const UnitWork unit{parts, 4, 8};
  const int64_t step = std::min<int64_t>(most, kLanes);
  const TileChoice tile =
      ChooseTile({1, cols.size, copies, unit, most, 1, step, 2 * kLanes, most}, platform);
  const int64_t tile_cols = tile.cols;
  tiling.cores = static_cast<uint32_t>(tile.cores);
  tiling.cols = cols.size;
  tiling.part_stride = part_stride;
  tiling.parts = static_cast<uint32_t>(parts);
  tiling.tile_cols = static_cast<uint32_t>(tile_cols);
  AppendAxis(tiling.grid, cols.InTilesOf(tile_cols));
  AppendAxis(tiling.grid, Axis<1>{outputs});
  for (const Axis<1>& axis : outer) AppendAxis(tiling.grid, axis);
  tiling.tiles = tiling.grid.sizes[0] * copies;
  tiling.ub_total = plan.Place(parts * RoundUp(tile_cols, kBlock));
  return tiling;
}

}  // namespace ascend_kernels
