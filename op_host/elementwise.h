// Tiling for every elementwise kernel.
#pragma once

#include <array>

#include "op_host/platform.h"
#include "op_host/tensor_view.h"
#include "op_kernel/common/elementwise_tiling.h"

namespace ascend_kernels {

// Outputs, then inputs from index kMaxOutputs; null where the formula has none. Inputs broadcast.
using ElementwiseOperands = std::array<const TensorView*, kMaxOperands>;

// Addresses matter only in that they show two operands to be the halves of one tensor.
ElementwiseTiling TileElementwise(const FormulaShape& formula, const ElementwiseOperands& operands,
                                  const Platform& platform);

}  // namespace ascend_kernels
