// From rows that fit UB to the loops of a rotary kernel.
#include "op_host/rotary_problem.h"

namespace ascend_kernels::rotary {
namespace {

constexpr int64_t kUsualTileElements = 4096;

Problem FindLoops(const RotaryOperands& operands, size_t dims, const RotaryOptions& options,
                  const Platform& platform) {
  Problem problem{operands, options, platform, {}, {}, {}, {}};
  for (const Loop& axis : RowAxes(operands, dims)) {
    (SharesTables(axis) ? problem.same_table : problem.new_table).push_back(axis);
  }
  const int64_t rows = kUsualTileElements / Width(operands[kRotaryX]);
  problem.heads = TakeTileAxis(problem.same_table, CeilDiv(rows, 8));
  problem.positions = TakeTileAxis(problem.new_table, CeilDiv(rows, 2 * problem.heads.size));
  if (problem.same_table.size() + problem.new_table.size() + 2 > kRotaryAxes) {
    throw UnsupportedError("the tables broadcast on more alternating axes than the kernel has");
  }
  return problem;
}

void SetGrid(const Problem& problem, RotaryTiling& tiling) {
  tiling.positions = problem.positions.size;
  tiling.heads = problem.heads.size;
  std::copy_n(problem.positions.strides.begin(), kRotaryOperands, tiling.position_strides);
  std::copy_n(problem.heads.strides.begin(), kRotaryOperands, tiling.head_strides);
  const Loop head_tiles = problem.heads.InTilesOf(tiling.tile_heads);
  const Loop position_tiles = problem.positions.InTilesOf(tiling.tile_positions);
  AppendAxis(tiling.grid, head_tiles);
  for (const Loop& axis : problem.same_table) AppendAxis(tiling.grid, axis);
  tiling.position_axis = static_cast<uint32_t>(tiling.grid.rank);
  AppendAxis(tiling.grid, position_tiles);
  for (const Loop& axis : problem.new_table) AppendAxis(tiling.grid, axis);
  const int64_t tables = position_tiles.size * Product(problem.new_table);
  tiling.steps_per_table = head_tiles.size * Product(problem.same_table);
  tiling.steps = tiling.steps_per_table * tables;
}

// Parts start on 512 bytes, which cores cannot share without waiting.
int64_t PartStride(const TensorView& table) {
  int64_t span = 1;
  for (size_t dim = 0; dim < table.Rank(); ++dim)
    span += (table.sizes[dim] - 1) * table.strides[dim];
  return RoundUp(span, 512 / sizeof(float));
}

}  // namespace

RotaryPiece TilePiece(const RotaryOperands& operands, uint32_t segments,
                      const RotaryOptions& options, const Platform& platform) {
  RotaryPiece piece{operands, {}};
  RotaryTiling& tiling = piece.tiling;
  const TensorView& x = operands[kRotaryX];
  const size_t dims = x.Rank() - segments;
  const Problem problem = FindLoops(operands, dims, options, platform);
  tiling.segments = segments;
  tiling.segment_stride = x.strides[dims];
  tiling.cols = static_cast<uint32_t>(Width(x));
  tiling.table_cols = static_cast<uint32_t>(Width(operands[kRotaryCos]));
  tiling.interleave = options.interleave;
  tiling.transpose = options.pass == RotaryPass::kTransposed;
  tiling.cache = options.cache;
  // What is turned in place stays in L2 as the result anyway.
  tiling.bypass_l2 = x.address != operands[kRotaryOut].address &&
                     !FitsInL2(2 * x.Elements() * problem.Bytes(), platform);
  ChooseLayout(problem, tiling);
  const UbPlan plan = PlanBuffers(problem, tiling);
  ChooseTileSize(problem, plan.Capacity(), tiling);
  tiling.ub.total = plan.Place(FinishLayout(problem, tiling));
  SetGrid(problem, tiling);
  if (tiling.parts > 1) tiling.part_stride = PartStride(operands[kRotaryCos]);
  return piece;
}

}  // namespace ascend_kernels::rotary
