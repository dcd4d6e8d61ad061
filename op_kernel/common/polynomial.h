// Horner's rule on the fits of coefficients.h.
#pragma once

#include "op_kernel/common/lanes.h"

namespace ascend_kernels::lanes {

template <const auto& kCoefficients, uint32_t kNext>
ASCEND_FORMULA void HornerFrom(Floats& dst, Floats& x, Extent& n) {
  if constexpr (kNext < sizeof(kCoefficients) / sizeof(float)) {
    constexpr float kTerm = kCoefficients[kNext];
    // Two calls, since the 910B's fused multiply-add is slower than both.
    Mul(dst, dst, x, n);
    Adds(dst, dst, kTerm, n);
    HornerFrom<kCoefficients, kNext + 1>(dst, x, n);
  }
}

template <const auto& kCoefficients>
ASCEND_FORMULA void Polynomial(Floats& dst, Floats& x, Extent& n) {
  constexpr float kFirst = kCoefficients[0];
  constexpr float kSecond = kCoefficients[1];
  if constexpr (kFirst == 1.0f) {
    Adds(dst, x, kSecond, n);
  } else {
    Muls(dst, x, kFirst, n);
    Adds(dst, dst, kSecond, n);
  }
  HornerFrom<kCoefficients, 2>(dst, x, n);
}

// Holds x^2 within the range that a fit allows.
template <typename Fit>
ASCEND_FORMULA void LimitSquare(Floats& square, Extent& n) {
  constexpr float kLargest = Fit::kLargestSquare;
  if constexpr (kLargest != 0.0f) Mins(square, square, kLargest, n);
}

}  // namespace ascend_kernels::lanes
