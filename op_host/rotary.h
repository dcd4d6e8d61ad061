// Tiling for the rotary kernels. The layout is read from strides alone.
#pragma once

#include <array>
#include <vector>

#include "op_host/platform.h"
#include "op_host/tensor_view.h"
#include "op_kernel/rotary_tiling.h"

namespace ascend_kernels {

enum class RotaryPass { kForward, kTransposed, kTableGrad };

// Indexed by kRotaryOut, kRotaryX, kRotaryCos and kRotarySin.
using RotaryOperands = std::array<TensorView, kRotaryOperands>;

// One launch. Its operands' last axis is one segment of a row.
struct RotaryPiece {
  RotaryOperands operands;
  RotaryTiling tiling;
};

// One piece, unless a row is too long for UB.
std::vector<RotaryPiece> TileRotary(const RotaryOperands& operands, bool interleave,
                                    RotaryPass pass, const Platform& platform);

}  // namespace ascend_kernels
