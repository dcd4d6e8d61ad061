// op_kernel/common/lanes.h on the CPU, where a value is one vector register.
//
// A formula is always inlined, so its copies for different instruction sets never meet as symbols.
#pragma once

#include "csrc/cpu/simd/elementary.h"

#define ASCEND_FORMULA ASCEND_INLINE

namespace ascend_kernels::lanes {

using Floats = cpu::Floats;
using Marks = cpu::Ints;
struct Extent {};

ASCEND_FORMULA void Together(Extent&) {}

#define ASCEND_LANES_CALL(Name, result, ...) \
  static ASCEND_FORMULA void Name(Floats& dst, __VA_ARGS__, Extent&) { dst = result; }

ASCEND_LANES_CALL(Abs, cpu::Abs(a), Floats a)
ASCEND_LANES_CALL(Exp, cpu::Exp(a), Floats a)
ASCEND_LANES_CALL(ShortExp, cpu::ShortExp(a), Floats a)
ASCEND_LANES_CALL(Ln, cpu::LogOfSum(a), Floats a)
ASCEND_LANES_CALL(Sqrt, cpu::Sqrt(a), Floats a)
ASCEND_LANES_CALL(Fill, cpu::Splat(s), float s)
ASCEND_LANES_CALL(Scale, (dst * factor), float factor)
ASCEND_LANES_CALL(Offset, dst + term, float term)
ASCEND_LANES_CALL(Reciprocal, 1.0f / a, Floats a)
ASCEND_LANES_CALL(Add, a + b, Floats a, Floats b)
ASCEND_LANES_CALL(Sub, a - b, Floats a, Floats b)
ASCEND_LANES_CALL(Mul, (a * b), Floats a, Floats b)
ASCEND_LANES_CALL(Div, a / b, Floats a, Floats b)
ASCEND_LANES_CALL(AddRelu, cpu::AtLeast(a + b, 0.0f), Floats a, Floats b)
ASCEND_LANES_CALL(Adds, a + s, Floats a, float s)
ASCEND_LANES_CALL(Muls, (a * s), Floats a, float s)
ASCEND_LANES_CALL(Mins, cpu::AtMost(a, s), Floats a, float s)
ASCEND_LANES_CALL(Maxs, cpu::AtLeast(a, s), Floats a, float s)
ASCEND_LANES_CALL(Axpy, cpu::MulAdd(a, cpu::Splat(s), dst), Floats a, float s)
ASCEND_LANES_CALL(ZeroWhereNotPositive, test <= 0.0f ? Floats{} : a, Floats a, Floats test, Floats)
ASCEND_LANES_CALL(ZeroUnmarked, marks ? dst : Floats{}, Marks marks)
ASCEND_LANES_CALL(FiniteOr, cpu::FiniteOr(a, otherwise), Floats a, Floats otherwise, Floats)

#undef ASCEND_LANES_CALL

static ASCEND_FORMULA void MarkAtMost(Marks& dst, Floats a, float bound, Extent&) {
  dst = a <= bound;
}

// Highest power first.
template <int kCount>
ASCEND_FORMULA void FusedHorner(Floats& dst, Floats x, const float (&terms)[kCount], Extent&) {
  dst = cpu::Splat(terms[0]);
  ASCEND_UNROLL for (int i = 1; i < kCount; ++i) dst = cpu::MulAdd(dst, x, cpu::Splat(terms[i]));
}

}  // namespace ascend_kernels::lanes
