// erf and its gradient, both with a bound on the relative error.
#pragma once

#include "csrc/cpu/simd/elementary.h"

namespace ascend_kernels::cpu {
namespace {

// out <- x
template <bool kFine>
struct ErfOp {
  static constexpr int kOutputs = 1, kInputs = 1;
  static ASCEND_INLINE void Apply(Floats* out, const Floats* in) {
    const Floats x = Clamp(in[0], kFine ? kErfFineLimit : kErfCoarseLimit);
    const Floats square = x * x;
    if constexpr (kFine) {
      const Floats ratio =
          Polynomial(square, kErfFineNumerator) / Polynomial(square, kErfFineDenominator);
      out[0] = Clamp(x * ratio, 1.0f);
    } else {
      // Narrowing takes any excess over 1 away.
      out[0] =
          x * (Polynomial(square, kErfCoarseNumerator) / Polynomial(square, kErfCoarseDenominator));
    }
  }

  static ASCEND_INLINE Floats Clamp(Floats x, float bound) {
    return AtLeast(AtMost(x, bound), -bound);
  }
};

// dx <- grad, x
template <bool kFine>
struct ErfGradOp {
  static constexpr int kOutputs = 1, kInputs = 2;
  static constexpr float kTwoOverRootPi = 1.128379167095513f;
  static constexpr float kLimit = 14.0f;  // Beyond, the largest gradient vanishes.

  static ASCEND_INLINE void Apply(Floats* out, const Floats* in) {
    const Floats x = AtMost(Abs(in[1]), kLimit);
    const Floats power = x * x * -kLog2E;
    const Floats whole = Rounded(power).Value();
    const Floats fraction = kFine ? ExactFraction(x, whole) : power - whole;
    // 2^whole can underflow where its product with grad does not, so it is applied in thirds,
    // rounded up so that no factor exceeds 1.
    const Rounded third(MulAdd(whole, Splat(1.0f / 3), Splat(1.0f / 3)));
    const Rounded rest(MulAdd(third.Value(), Splat(-2), whole));
    const Floats factor = third.Scale(Splat(1));
    const Floats density = Exp2OfFraction<kFine>(fraction) * kTwoOverRootPi;
    out[0] = density * rest.Scale(Splat(1)) * in[0] * factor * factor;
  }

  // -x^2 log2(e) - whole. The large terms are products of short numbers, so they cancel exactly.
  static ASCEND_INLINE Floats ExactFraction(Floats x, Floats whole) {
    constexpr float kLn2High = 22713.0f / 32768;
    constexpr float kLn2Low = 0.693147180559945309 - double{kLn2High};
    const Floats high = Floats(Words(x) & 0xfffff000u);
    const Floats large = MulAdd(whole, Splat(kLn2High), high * high);
    const Floats small = MulAdd(whole, Splat(kLn2Low), (x - high) * (x + high));
    return (large + small) * -kLog2E;
  }
};

}  // namespace
}  // namespace ascend_kernels::cpu
