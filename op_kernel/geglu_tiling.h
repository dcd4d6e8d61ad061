// GeGLU's variants and the buffers that each needs. Shared by host and device code.
#pragma once

#include "op_kernel/common/elementwise_tiling.h"

namespace ascend_kernels {

// Bits of ElementwiseLaunch::variant.
constexpr uint32_t kGeluTanh = 1;
constexpr uint32_t kGeluGiven = 2;  // The gradient is handed GELU(gate) as a fourth input.

// out <- gate, up
constexpr FormulaShape kGeluMulShape = {1, 2, 2, 0b00, 0b10, false, 20};

// dgate, dup <- gate, up, grad, [gelu]
template <uint32_t kVariant>
constexpr FormulaShape kGeluMulGradShape = {
    2, (kVariant & kGeluGiven) != 0 ? 4 : 3, 3, 0b0100, 0b010, true, 32};

}  // namespace ascend_kernels
