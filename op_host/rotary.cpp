#include "op_host/rotary.h"

#include "op_host/axes.h"
#include "op_host/errors.h"
#include "op_host/tile_shape.h"
#include "op_host/ub_plan.h"

namespace ascend_kernels {
namespace {

using Loop = Axis<kRotaryOperands>;

constexpr int64_t kLongestRow = 2048;      // Fits UB with every dtype and pass.
constexpr int64_t kGoodBurstBytes = 2048;  // Longer copies gain nothing.
constexpr int64_t kShortestBurstBytes = 512;

struct Options {
  bool interleave;
  RotaryPass pass;
  const Platform& platform;
};

int64_t Width(const TensorView& tensor) { return tensor.sizes.back(); }

void Check(const RotaryOperands& operands, const Platform& platform) {
  for (const TensorView& operand : operands) {
    if (Width(operand) > 1 && operand.strides.back() != 1) {
      throw StridedError("the last axis is not dense");
    }
  }
  if (platform.arch != Arch::k310P) return;
  if (operands[kRotaryX].dtype == DType::kBFloat16) {
    throw UnsupportedError("the 310P has no bfloat16");
  }
  for (const TensorView& operand : operands) {
    if (Width(operand) * ElementBytes(operands[kRotaryX].dtype) % kBlockBytes != 0) {
      throw UnsupportedError("the 310P copies only rows that are a multiple of 32 bytes");
    }
  }
}

Swap ChooseSwap(const RotaryTiling& tiling, DType dtype, const Platform& platform) {
  if (tiling.interleave == 0) {
    return tiling.partner_distance * sizeof(float) % kBlockBytes == 0 ? Swap::kBlocks
                                                                      : Swap::kGather;
  }
  return dtype != DType::kFloat32 && platform.arch != Arch::k310P ? Swap::kPairs : Swap::kGather;
}

UbPlan PlanBuffers(const RotaryOperands& operands, const Options& options, RotaryTiling& tiling) {
  const bool table_grad = options.pass == RotaryPass::kTableGrad;
  const int64_t bytes = ElementBytes(operands[kRotaryX].dtype);
  const bool widens = bytes != sizeof(float);
  RotaryBuffers& at = tiling.ub;
  UbPlan plan(options.platform);
  for (uint32_t slot = 0; slot < kSlots; ++slot) {
    plan.Add(at.slots[kRotaryOut][slot], table_grad && !widens ? Bank::kOdd : Bank::kEither, bytes);
    plan.Add(at.slots[kRotaryX][slot], widens ? Bank::kEither : Bank::kEven, bytes);
    for (const uint32_t table : {kRotaryCos, kRotarySin}) {
      plan.Add(at.slots[table][slot], Bank::kEither, ElementBytes(operands[table].dtype));
    }
  }
  plan.Add(at.x, Bank::kEven, sizeof(float));
  plan.Add(at.swapped, table_grad ? Bank::kEven : Bank::kOdd, sizeof(float));
  plan.Add(at.cos, Bank::kOdd, sizeof(float));
  plan.Add(at.sin, table_grad ? Bank::kOdd : Bank::kEven, sizeof(float));
  plan.Add(at.signs, Bank::kOdd, sizeof(float));
  if (tiling.swap != Swap::kBlocks) plan.Add(at.partners, Bank::kEither, sizeof(uint32_t));
  if (table_grad) {
    if (widens) plan.Add(at.grad, Bank::kOdd, sizeof(float));
    plan.Add(at.cos_total, Bank::kEven, sizeof(float));
    plan.Add(at.sin_total, Bank::kEven, sizeof(float));
  }
  return plan;
}

struct Loops {
  Loop positions;
  Loop heads;
  std::vector<Loop> same_table;
  std::vector<Loop> new_table;
};

Loops FindLoops(const RotaryOperands& operands, size_t dims, int64_t most_rows) {
  std::array<const TensorView*, kRotaryOperands> views;
  for (size_t i = 0; i < kRotaryOperands; ++i) views[i] = &operands[i];
  Loops loops;
  for (const Loop& axis : MergedAxes(views, dims)) {
    const bool same = axis.strides[kRotaryCos] == 0 && axis.strides[kRotarySin] == 0;
    (same ? loops.same_table : loops.new_table).push_back(axis);
  }
  loops.heads = TakeTileAxis(loops.same_table, CeilDiv(most_rows, 8));
  loops.positions = TakeTileAxis(loops.new_table, CeilDiv(most_rows, 2 * loops.heads.size));
  if (loops.same_table.size() + loops.new_table.size() + 2 > kRotaryAxes) {
    throw UnsupportedError("the tables broadcast on more alternating axes than the kernel has");
  }
  return loops;
}

UnitWork RowWork(const RotaryTiling& tiling, int64_t rows, int64_t bytes) {
  return {rows * tiling.row_pitch, tiling.swap == Swap::kGather ? 18 : 8, 2 * bytes};
}

// The axis that is inner in memory is inner in the tile, so that copies are long.
void ChooseMapTile(const Loops& loops, int64_t most_rows, int64_t bytes, const Platform& platform,
                   RotaryTiling& tiling) {
  const bool heads_inner = loops.positions.size == 1 ||
                           (loops.heads.size > 1 &&
                            loops.heads.strides[kRotaryOut] < loops.positions.strides[kRotaryOut]);
  const int64_t row_bytes = tiling.cols * bytes;
  const int64_t inner = heads_inner ? loops.heads.size : loops.positions.size;
  const int64_t outer = heads_inner ? loops.positions.size : loops.heads.size;
  // Fewer heads in a tile mean more tiles for each table that is prepared.
  const int64_t longest =
      heads_inner ? std::max(CeilDiv(kGoodBurstBytes, row_bytes), most_rows / outer) : most_rows;
  const TileShape tile =
      ChooseTile({outer, inner, Product(loops.same_table) * Product(loops.new_table),
                  RowWork(tiling, 1, bytes), most_rows, 1, 1,
                  CeilDiv(kShortestBurstBytes, row_bytes), longest},
                 platform);
  tiling.heads_inner = heads_inner;
  tiling.tile_heads = static_cast<uint32_t>(heads_inner ? tile.cols : tile.rows);
  tiling.tile_positions = static_cast<uint32_t>(heads_inner ? tile.rows : tile.cols);
}

// Cores share out the positions only, since each sum belongs to one core.
void ChooseSumTile(const Loops& loops, int64_t most_rows, int64_t bytes, const Platform& platform,
                   RotaryTiling& tiling) {
  const int64_t positions =
      ChooseTile({1, loops.positions.size, Product(loops.new_table),
                  RowWork(tiling, loops.heads.size, bytes), most_rows, 1, 1,
                  CeilDiv(most_rows, loops.heads.size * platform.cores), most_rows},
                 platform)
          .cols;
  const int64_t head_tiles = CeilDiv(loops.heads.size, most_rows / positions);
  tiling.tile_positions = static_cast<uint32_t>(positions);
  tiling.tile_heads = static_cast<uint32_t>(CeilDiv(loops.heads.size, head_tiles));
}

void SetGrid(const Loops& loops, RotaryTiling& tiling) {
  tiling.positions = loops.positions.size;
  tiling.heads = loops.heads.size;
  std::copy_n(loops.positions.strides.begin(), kRotaryOperands, tiling.position_strides);
  std::copy_n(loops.heads.strides.begin(), kRotaryOperands, tiling.head_strides);
  const Loop head_tiles = loops.heads.InTilesOf(tiling.tile_heads);
  const Loop position_tiles = loops.positions.InTilesOf(tiling.tile_positions);
  AppendAxis(tiling.grid, head_tiles);
  for (const Loop& axis : loops.same_table) AppendAxis(tiling.grid, axis);
  tiling.position_axis = static_cast<uint32_t>(tiling.grid.rank);
  AppendAxis(tiling.grid, position_tiles);
  for (const Loop& axis : loops.new_table) AppendAxis(tiling.grid, axis);
  tiling.steps_per_table = head_tiles.size * Product(loops.same_table);
  tiling.steps = tiling.steps_per_table * position_tiles.size * Product(loops.new_table);
}

// With two segments, they are the operands' last axis but one.
RotaryPiece TilePiece(const RotaryOperands& operands, uint32_t segments, const Options& options) {
  RotaryPiece piece{operands, {}};
  RotaryTiling& tiling = piece.tiling;
  const TensorView& x = operands[kRotaryX];
  const int64_t bytes = ElementBytes(x.dtype);
  const auto segment_pitch = static_cast<uint32_t>(RoundUp(Width(x), kBlockBytes / bytes));
  const size_t dims = x.Rank() - segments;
  tiling.segments = segments;
  tiling.segment_stride = x.strides[dims];
  tiling.cols = static_cast<uint32_t>(Width(x));
  tiling.table_cols = static_cast<uint32_t>(Width(operands[kRotaryCos]));
  tiling.row_pitch = segments * segment_pitch;
  tiling.partner_distance = segments == 2 ? segment_pitch : tiling.table_cols / 2;
  tiling.interleave = options.interleave;
  tiling.transpose = options.pass == RotaryPass::kTransposed;
  tiling.swap = ChooseSwap(tiling, x.dtype, options.platform);
  tiling.bypass_l2 = !FitsInL2(2 * x.Elements() * bytes, options.platform);

  const UbPlan plan = PlanBuffers(operands, options, tiling);
  const int64_t most_rows = plan.Capacity() / tiling.row_pitch;
  if (most_rows == 0) throw UnsupportedError("the chip reports too small a UB");
  const Loops loops = FindLoops(operands, dims, most_rows);
  if (options.pass == RotaryPass::kTableGrad) {
    ChooseSumTile(loops, most_rows, bytes, options.platform, tiling);
  } else {
    ChooseMapTile(loops, most_rows, bytes, options.platform, tiling);
  }
  SetGrid(loops, tiling);
  tiling.ub.total = plan.Place(tiling.tile_positions * tiling.tile_heads * tiling.row_pitch);
  return piece;
}

// Channels `start` to `start + length`, with their partners `length` further on if there are two
// segments, as pieces that fit UB: the equal ones along a new axis, and then the rest.
void TileChannels(const RotaryOperands& operands, int64_t start, int64_t length, uint32_t segments,
                  const Options& options, std::vector<RotaryPiece>& pieces) {
  const int64_t longest = kLongestRow / segments;
  const int64_t whole = length / longest;
  for (const auto& [first, count, width] :
       {std::array{start, whole, longest},
        std::array{start + whole * longest, int64_t{1}, length % longest}}) {
    if (count * width == 0) continue;
    RotaryOperands views;
    for (size_t i = 0; i < kRotaryOperands; ++i) {
      const bool has_channels = first < Width(operands[i]);
      TensorView& view = views[i];
      view = operands[i].Narrow(operands[i].Rank() - 1, has_channels ? first : 0, count);
      view.strides.back() = has_channels ? width : 0;
      if (segments == 2) view.sizes.push_back(2), view.strides.push_back(length);
      view.sizes.push_back(has_channels ? width : 0), view.strides.push_back(1);
    }
    pieces.push_back(TilePiece(views, segments, options));
  }
}

}  // namespace

std::vector<RotaryPiece> TileRotary(const RotaryOperands& all_channels, bool interleave,
                                    RotaryPass pass, const Platform& platform) {
  const Options options{interleave, pass, platform};
  const int64_t rotated = Width(all_channels[kRotaryCos]);
  RotaryOperands operands = all_channels;
  if (pass == RotaryPass::kTableGrad) {
    for (TensorView& operand : operands) operand.sizes.back() = rotated;
  }
  Check(operands, platform);
  const int64_t width = Width(operands[kRotaryX]);
  if (width <= kLongestRow) return {TilePiece(operands, 1, options)};

  const uint32_t segments = interleave ? 1 : 2;
  if (platform.arch == Arch::k310P &&
      rotated / segments * ElementBytes(operands[kRotaryX].dtype) % kBlockBytes != 0) {
    throw UnsupportedError("the 310P copies only half rows that are a multiple of 32 bytes");
  }
  std::vector<RotaryPiece> pieces;
  TileChannels(operands, 0, rotated / segments, segments, options, pieces);
  TileChannels(operands, rotated, width - rotated, 1, options, pieces);
  return pieces;
}

}  // namespace ascend_kernels
