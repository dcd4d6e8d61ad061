// The buffers that add+ReLU and its gradient need. Shared by host and device code.
#pragma once

#include "op_kernel/common/elementwise_tiling.h"

namespace ascend_kernels {

// out <- x, y
constexpr FormulaShape kAddReluShape = {1, 2, 0, 0b10, 0b0, false, 3};

// dx <- grad, result
constexpr FormulaShape kAddReluGradShape = {1, 2, 1, 0b10, 0b0, false, 5};

}  // namespace ascend_kernels
