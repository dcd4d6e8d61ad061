// Polynomials, powers of two and logarithms. kFine selects float32 accuracy over 16-bit accuracy.
#pragma once

#include "csrc/cpu/simd/coefficients.h"
#include "csrc/cpu/simd/native.h"

namespace ascend_kernels::cpu {
namespace {

constexpr float kLn2 = 0.693147180559945f;
constexpr float kLog2E = 1.442695040888963f;

ASCEND_INLINE Floats FiniteOr(Floats x, Floats otherwise) {
  return Abs(x) < __builtin_huge_valf() ? x : otherwise;
}

// slope * up * grad, for the reasons that op_kernel/common/gated.h gives. Products of float16
// values are far inside float32's range, and need no guard.
template <bool kGuards>
ASCEND_INLINE Floats GateGradient(Floats slope, Floats up, Floats grad) {
  return kGuards ? FiniteOr(up * grad * slope, slope * up * grad) : slope * up * grad;
}

template <int kCount>
ASCEND_INLINE Floats Polynomial(Floats x, const float (&coefficients)[kCount]) {
  Floats sum = Splat(coefficients[kCount - 1]);
  ASCEND_UNROLL for (int power = kCount - 2; power >= 0; --power) {
    sum = MulAdd(sum, x, Splat(coefficients[power]));
  }
  return sum;
}

// The derivative of Polynomial, times a constant.
template <int kCount>
ASCEND_INLINE Floats Derivative(Floats x, const float (&coefficients)[kCount], float factor) {
  Floats sum = Splat(coefficients[kCount - 1] * (kCount - 1) * factor);
  ASCEND_UNROLL for (int power = kCount - 2; power >= 1; --power) {
    sum = MulAdd(sum, x, Splat(coefficients[power] * power * factor));
  }
  return sum;
}

// The integer nearest to x, which must be below 2^22 in magnitude.
class Rounded {
 public:
  ASCEND_INLINE explicit Rounded(Floats x) : shifted_(x + kShift) {}
  ASCEND_INLINE Floats Value() const { return shifted_ - kShift; }
  // x times two to this power. The result must be a normal number.
  ASCEND_INLINE Floats Scale(Floats x) const { return Floats(Words(x) + (Words(shifted_) << 23)); }

 private:
  static constexpr float kShift = 0x1.8p23f;  // Puts the integer in the lowest bits.
  Floats shifted_;
};

// For |x| <= 1/2.
template <bool kFine>
ASCEND_INLINE Floats Exp2OfFraction(Floats x) {
  return kFine ? Polynomial(x, kExp2Fine) : Polynomial(x, kExp2Coarse);
}

// For |x| < 126.
template <bool kFine>
ASCEND_INLINE Floats Exp2(Floats x) {
#if defined(__AVX512DQ__)
  const Floats fraction = _mm512_reduce_ps(x, _MM_FROUND_TO_NEAREST_INT | _MM_FROUND_NO_EXC);
  return _mm512_scalef_ps(Exp2OfFraction<kFine>(fraction), x - fraction);
#else
  const Rounded whole(x);
  return whole.Scale(Exp2OfFraction<kFine>(x - whole.Value()));
#endif
}

// For any x, to float32's accuracy. It overflows and underflows as it should.
ASCEND_INLINE Floats Exp(Floats x) {
  constexpr float kLn2High = 22713.0f / 32768;  // Short, so that its multiples are exact.
  constexpr float kLn2Low = 0.693147180559945309 - double{kLn2High};
  x = AtLeast(AtMost(x, 90.0f), -105.0f);
  const Floats whole = Rounded(x * kLog2E).Value();
  const Floats rest = MulAdd(whole, Splat(-kLn2Low), MulAdd(whole, Splat(-kLn2High), x));
  const Floats fraction = Exp2OfFraction<true>(rest * kLog2E);
#if defined(__AVX512F__)
  return _mm512_scalef_ps(fraction, whole);
#else
  const Rounded half(whole * 0.5f), other(whole - half.Value());
  return fraction * half.Scale(Splat(1)) * other.Scale(Splat(1));
#endif
}

// For x below 1. The error grows with |x|, as if x were rounded again. Under 2^-126 it gives 0.
ASCEND_INLINE Floats ShortExp(Floats x) {
  x = AtLeast(x * kLog2E, -127.0f);
  const Rounded whole(x);
  return Exp2OfFraction<true>(x - whole.Value()) * whole.Scale(Splat(1));
}

// For positive normal x. Relatively accurate near 1.
template <bool kFine>
ASCEND_INLINE Floats Log(Floats x) {
  const Ints exponent = (Ints(x) - Ints(Splat(0.70710678f))) >> 23;
  const Floats f = Floats(Words(x) - (Words(exponent) << 23)) - 1.0f;
  const Floats ratio = kFine ? Polynomial(f, kLogFine) : Polynomial(f, kLogCoarse);
  return MulAdd(f, ratio, __builtin_convertvector(exponent, Floats) * kLn2);
}

// For x that is not negative. A subnormal counts as 0.
ASCEND_INLINE Floats LogOfSum(Floats x) {
  const Floats special = x < 0x1p-126f ? Splat(-__builtin_huge_valf()) : x;
  return (x >= 0x1p-126f) & (x < __builtin_huge_valf()) ? Log<true>(x) : special;
}

}  // namespace
}  // namespace ascend_kernels::cpu
