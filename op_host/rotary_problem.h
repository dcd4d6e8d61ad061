// The steps by which rows that fit UB are tiled for the rotary kernels.
#pragma once

#include <optional>

#include "op_host/axes.h"
#include "op_host/rotary.h"
#include "op_host/ub_plan.h"

namespace ascend_kernels::rotary {

using Loop = Axis<kRotaryOperands>;

struct Problem {
  const RotaryOperands& operands;
  const RotaryOptions& options;
  const Platform& platform;
  Loop positions;
  Loop heads;
  std::vector<Loop> same_table;  // The other axes, by whether the tables vary along them.
  std::vector<Loop> new_table;

  bool Sums() const { return options.pass == RotaryPass::kTableGrad; }
  int64_t Bytes() const { return ElementBytes(operands[kRotaryX].dtype); }
};

inline int64_t Width(const TensorView& tensor) { return tensor.sizes.back(); }

// Throws for what no kernel takes.
void Check(const RotaryOperands& operands, const Platform& platform);

// The first `dims` axes, merged.
inline std::vector<Loop> RowAxes(const RotaryOperands& operands, size_t dims) {
  return MergedAxes<kRotaryOperands>({&operands[0], &operands[1], &operands[2], &operands[3]},
                                     dims);
}

inline bool SharesTables(const Loop& axis) {
  return axis.strides[kRotaryCos] == 0 && axis.strides[kRotarySin] == 0;
}

// Sets `swap`, and what of `layout` does not depend on the tile's size.
void ChooseLayout(const Problem& problem, RotaryTiling& tiling);

// How many positions the tables' buffers hold, unless they are as large as a tile of x.
std::optional<int64_t> MostPositions(const Problem& problem, const RotaryLayout& layout);

UbPlan PlanBuffers(const Problem& problem, RotaryTiling& tiling);

// Sets `tile_positions`, `tile_heads`, `parts` and `cores`, for buffers of `capacity` elements.
void ChooseTileSize(const Problem& problem, int64_t capacity, RotaryTiling& tiling);

// Sets the rest of `layout`, and returns how many elements a buffer needs.
int64_t FinishLayout(const Problem& problem, RotaryTiling& tiling);

// With two segments, they are the operands' last axis but one.
RotaryPiece TilePiece(const RotaryOperands& operands, uint32_t segments,
                      const RotaryOptions& options, const Platform& platform);

}  // namespace ascend_kernels::rotary
