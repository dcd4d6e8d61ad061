// erf and its gradient, accurate relative to the result however small it is.
#pragma once

#include "op_kernel/common/coefficients.h"
#include "op_kernel/common/polynomial.h"
#include "op_kernel/common/values.h"

namespace ascend_kernels {

// out <- x
template <DType kType, uint32_t kVariant = 0>
struct Erf : AnyFormula {
  static constexpr bool kRational = kType == DType::kFloat32;
  static constexpr uint32_t kInputs = 1, kTemps = kRational ? 3 : 2, kPasses = kRational ? 26 : 16;
  static constexpr uint32_t kOddTemps = kRational ? kTemp1 | kTemp2 : kTemp1;

  static ASCEND_FORMULA void Apply(Values& v, lanes::Extent& n) {
    using Fit = ErfFit<kType>;
    lanes::Floats &x = v.in0, &square = v.temp0, &work = v.temp1;
    lanes::Mul(square, x, x, n);
    lanes::LimitSquare<Fit>(square, n);
    if constexpr (kType == DType::kFloat32) {
      // x joins after the division, which the 950 would flush to 0 for a subnormal result.
      lanes::PolynomialPair<Fit::kP, Fit::kQ>(work, v.temp2, square, n);
      lanes::Div(work, work, v.temp2, n);
    } else {
      lanes::Polynomial<Fit::kP>(work, square, n);
    }
    lanes::Mul(work, work, x, n);
    // Every fit keeps rising past 1, so this makes the tails exact.
    lanes::Mins(work, work, 1.0f, n);
    lanes::Maxs(v.out0, work, -1.0f, n);
  }
};

// dx = grad * 2 / sqrt(pi) * exp(-x^2). The exponential is applied to grad as two factors, so
// that it does not underflow where the product would not.
template <DType kType, uint32_t kVariant = 0>
struct ErfGrad : AnyFormula {
  static constexpr uint32_t kInputs = 2, kTemps = 2, kOddTemps = kTemp0 | kTemp1, kPasses = 14;

  static ASCEND_FORMULA void Apply(Values& v, lanes::Extent& n) {
    constexpr float kLogScale = 1.20782238e-01f;  // ln(2 / sqrt(pi))
    lanes::Floats &grad = v.in0, &x = v.in1, &root = v.temp0, &work = v.temp1;
    if constexpr (kType == DType::kFloat32) {
      // Rounding x^2 would cost 4e-6 of the result at x = 9. So x = coarse + fine, where coarse
      // has 12 bits and an exact square, and x^2 = coarse^2 + fine * (x + coarse).
      constexpr float kUnderflows = 15.0f;
      constexpr float kRoundsToCoarse = 49152.0f;
      lanes::Mins(x, x, kUnderflows, n);
      lanes::Maxs(x, x, -kUnderflows, n);
      lanes::Adds(root, x, kRoundsToCoarse, n);
      lanes::Adds(root, root, -kRoundsToCoarse, n);
      lanes::Sub(work, root, x, n);
      lanes::Add(x, x, root, n);
      lanes::Mul(x, x, work, n);
      lanes::Adds(x, x, kLogScale, n);
      lanes::Exp(x, x, n);
      lanes::Mul(root, root, root, n);
      lanes::Muls(root, root, -0.5f, n);
      ExpToSubnormals(root, root, n);
      // The factors are x * root and root. Up to a factor of 4 moves from the first to the second,
      // so that the first passes 1, and can overflow, only where the second is 1.
      lanes::Mul(work, x, root, n);
      lanes::Maxs(x, root, 0.25f, n);
      lanes::Together(n);
      lanes::Mul(work, work, x, n);
      lanes::Muls(root, root, 4.0f, n);
      lanes::Together(n);
      lanes::Mins(root, root, 1.0f, n);
      lanes::Mul(grad, grad, work, n);
    } else {
      lanes::Mul(root, x, x, n);
      lanes::Muls(root, root, -0.5f, n);
      lanes::Adds(root, root, kLogScale / 2, n);
      ExpToSubnormals(root, root, n);
      lanes::Mul(grad, grad, root, n);
    }
    lanes::Mul(v.out0, grad, root, n);
  }
};

}  // namespace ascend_kernels
