// The buffers that erf and its gradient need. Shared by host and device code.
#pragma once

#include "op_kernel/common/elementwise_tiling.h"

namespace ascend_kernels {

// out <- x
constexpr FormulaShape kErfPolynomialShape = {1, 1, 2, 0b0, 0b010, false, 16};  // 16-bit types
constexpr FormulaShape kErfRationalShape = {1, 1, 3, 0b0, 0b110, false, 26};    // float32

// dx <- x, grad
constexpr FormulaShape kErfGradShape = {1, 2, 2, 0b00, 0b11, false, 14};

}  // namespace ascend_kernels
