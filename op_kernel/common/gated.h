// What the formulas of activation(gate) * up share.
#pragma once

#include "op_kernel/common/values.h"

namespace ascend_kernels {

// divisor <- gate / divisor
ASCEND_FORMULA void DivideGate(lanes::Floats& divisor, lanes::Floats& gate, lanes::Extent& n) {
#if ASCEND_IS_950  // Its division flushes a subnormal gate or result to 0.
  lanes::Reciprocal(divisor, divisor, n);
  lanes::Mul(divisor, gate, divisor, n);
#else
  lanes::Div(divisor, gate, divisor, n);
#endif
}

// out0 <- slope * up * grad and out1 <- activation * grad, where inputs 1 and 2 are up and grad.
//
// A slope is at most 1.13. Even so, slope * up can overflow or be subnormal where the result is
// neither, and grad * up can overflow where the slope is 0. Each type has the cheapest cure.
template <DType kType>
ASCEND_FORMULA void GatedGradients(Values& v, lanes::Floats& activation, lanes::Floats& slope,
                                   lanes::Floats& spare, lanes::Extent& n) {
  lanes::Floats &up = v.in1, &grad = v.in2;
  if constexpr (kType == DType::kFloat16) {  // Its products are far inside float32's range.
    lanes::Mul(spare, slope, up, n);
    lanes::Mul(v.out1, activation, grad, n);
    lanes::Mul(v.out0, spare, grad, n);
  } else if constexpr (kType == DType::kBFloat16) {  // Its subnormals have bits to spare.
    constexpr float kShrink = 0.875f;
    lanes::Muls(slope, slope, kShrink, n);
    lanes::Mul(spare, slope, up, n);
    lanes::Together(n);
    lanes::Mul(v.out1, activation, grad, n);
    lanes::Mul(spare, spare, grad, n);
    lanes::Muls(v.out0, spare, 1.0f / kShrink, n);
  } else {  // The product is taken in PyTorch's order, and in the other where that overflows.
    lanes::Mul(spare, slope, up, n);
    lanes::Mul(up, up, grad, n);
    lanes::Together(n);
    lanes::Mul(spare, spare, grad, n);
    lanes::Mul(slope, slope, up, n);
    lanes::Mul(v.out1, activation, grad, n);
    lanes::FiniteOr(v.out0, slope, spare, grad, n);
  }
}

// The passes that GatedGradients takes beyond three.
template <DType kType>
constexpr uint32_t kGuardPasses = kType == DType::kFloat16    ? 0
                                  : kType == DType::kBFloat16 ? 2
                                                              : 5;

}  // namespace ascend_kernels
