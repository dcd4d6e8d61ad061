// GeGLU and its gradient. Both forms of GELU are x * Phi(x), with Phi = 1 / (1 + exp(x * P(x^2))).
#pragma once

#include "op_kernel/common/coefficients.h"
#include "op_kernel/common/gated.h"
#include "op_kernel/common/polynomial.h"

namespace ascend_kernels {

// Bits of a variant.
constexpr uint32_t kGeluTanh = 1;
constexpr uint32_t kGeluGiven = 2;  // The gradient is handed GELU(gate) as a fourth input.

// The tanh form is exact in these terms: P = -2 sqrt(2 / pi) (0.044715 x^2 + 1).
struct GeluTanhFit {
  static constexpr float kP[] = {-7.13548163e-02f, -1.59576912e+00f};
  static constexpr float kLargestSquare = 0.0f;
};

// The derivative of -x * P(x^2).
struct GeluTanhSlope {
  static constexpr float kP[] = {2.14064449e-01f, 1.59576912e+00f};
};

template <DType kType, uint32_t kVariant>
using GeluFitFor = std::conditional_t<(kVariant & kGeluTanh) != 0, GeluTanhFit, GeluFit<kType>>;

// odds = (1 - Phi) / Phi. A huge gate gives 0 or infinity, and both divide out cleanly.
template <typename Fit>
ASCEND_FORMULA void GeluOdds(lanes::Floats& odds, lanes::Floats& square, lanes::Floats& x,
                             lanes::Extent& n) {
  lanes::LimitSquare<Fit>(square, n);
  lanes::Polynomial<Fit::kP>(odds, square, n);
  lanes::Mul(odds, odds, x, n);
  lanes::Exp(odds, odds, n);
}

// out <- gate, up
template <DType kType, uint32_t kVariant>
struct GeluMul : AnyFormula {
  static constexpr uint32_t kInputs = 2, kTemps = 2, kOddTemps = kTemp1, kPasses = 20;

  static ASCEND_FORMULA void Apply(Values& v, lanes::Extent& n) {
    lanes::Floats &gate = v.in0, &up = v.in1, &square = v.temp0, &work = v.temp1;
    // The odds are infinite long before this, so a gate of -inf gives 0 and not inf / inf.
    lanes::Maxs(gate, gate, -1e30f, n);
    lanes::Mul(square, gate, gate, n);
    GeluOdds<GeluFitFor<kType, kVariant>>(work, square, gate, n);
    lanes::Adds(work, work, 1.0f, n);
    DivideGate(work, gate, n);
    lanes::Mul(v.out0, work, up, n);
  }
};

// dgate, dup <- gate, up, grad, [gelu]
template <DType kType, uint32_t kVariant>
struct GeluMulGrad : AnyFormula {
  static constexpr uint32_t kOutputs = 2, kInputs = (kVariant & kGeluGiven) != 0 ? 4 : 3,
                            kTemps = 3;
  static constexpr uint32_t kOddInputs = kIn2, kOddTemps = kTemp1;
  static constexpr uint32_t kPasses = 32 + kGuardPasses<kType>;
  static constexpr bool kUsesReciprocal = true;

  static ASCEND_FORMULA void Apply(Values& v, lanes::Extent& n) {
    lanes::Floats &gate = v.in0, &square = v.temp0, &phi = v.temp1, &excess = v.temp2;
    // From here on Phi is 0 or 1 in every fit, and GELU' - Phi is 0. Stopping keeps inf * 0 out.
    constexpr float kFlat = 32.0f;
    lanes::Maxs(gate, gate, -kFlat, n);
    lanes::Mins(excess, gate, kFlat, n);
    lanes::Mul(square, excess, excess, n);
    if constexpr ((kVariant & kGeluTanh) != 0) {
      TanhForm(excess, phi, square, gate, n);
    } else {
      ErfForm(excess, phi, square, gate, n);
    }
    constexpr float kExcessScale = (kVariant & kGeluTanh) != 0 ? 1.0f : 0.398942280f;
    if constexpr ((kVariant & kGeluGiven) == 0) lanes::Mul(gate, gate, phi, n);
    lanes::Axpy(phi, excess, kExcessScale, n);
    if constexpr ((kVariant & kGeluGiven) == 0) {
      GatedGradients<kType>(v, gate, phi, square, n);
    } else {
      GatedGradients<kType>(v, v.in3, phi, square, n);
    }
  }

 private:
  using Fit = GeluFitFor<kType, kVariant>;

  // Each form is given the stopped gate in `excess` and its square, and leaves Phi and `excess`.

  // GELU' = Phi + x exp(-x^2 / 2) / sqrt(2 pi)
  static ASCEND_FORMULA void ErfForm(lanes::Floats& excess, lanes::Floats& phi,
                                     lanes::Floats& square, lanes::Floats& x, lanes::Extent& n) {
    lanes::Muls(phi, square, -0.5f, n);
    ExpToSubnormals(phi, phi, n);
    lanes::Mul(excess, excess, phi, n);
    GeluOdds<Fit>(phi, square, x, n);
    lanes::Adds(phi, phi, 1.0f, n);
    lanes::Reciprocal(phi, phi, n);
  }

  // GELU' = Phi + x z' Phi (1 - Phi), where z = -x P(x^2)
  static ASCEND_FORMULA void TanhForm(lanes::Floats& excess, lanes::Floats& phi,
                                      lanes::Floats& square, lanes::Floats& x, lanes::Extent& n) {
    lanes::Polynomial<GeluTanhSlope::kP>(phi, square, n);
    lanes::Mul(excess, excess, phi, n);
    GeluOdds<Fit>(phi, square, x, n);
    // 1 - Phi would cancel, so it is odds * Phi, with the odds kept finite.
    lanes::Floats& tail = square;
    lanes::Mins(tail, phi, kLargestFloat, n);
    lanes::Adds(phi, phi, 1.0f, n);
    lanes::Reciprocal(phi, phi, n);
    lanes::Mul(tail, tail, phi, n);
    lanes::Mul(excess, excess, phi, n);
    lanes::Mul(excess, excess, tail, n);
  }
};

}  // namespace ascend_kernels
