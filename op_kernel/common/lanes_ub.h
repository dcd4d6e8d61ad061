// lanes.h where the vector unit works from UB to UB.
#pragma once

#include "op_kernel/common/ub.h"

#define ASCEND_FORMULA __aicore__ inline

namespace ascend_kernels::lanes {

using Floats = Local<float>;
using Words = Local<uint32_t>;
using Marks = Local<uint8_t>;  // A bit for each element.

struct Extent {
  int32_t count;  // The calls that compare need whole repeats.
  Floats ones;    // One repeat of 1.0, where a formula uses Reciprocal.
  bool joined = false;
};

// Says that the next two calls touch nothing that the other writes, so one barrier serves both.
ASCEND_FORMULA void Together(Extent& n) { n.joined = true; }

ASCEND_FORMULA void EndPass(Extent& n) {
  if (!n.joined) VectorBarrier();
  n.joined = false;
}

#define ASCEND_LANES_PASS(Name, parameters, ...) \
  ASCEND_FORMULA void Name parameters {          \
    AscendC::Name(__VA_ARGS__, n.count);         \
    EndPass(n);                                  \
  }
#define ASCEND_LANES_UNARY(Name) \
  ASCEND_LANES_PASS(Name, (Floats & dst, Floats & a, Extent & n), dst, a)
#define ASCEND_LANES_BINARY(Name) \
  ASCEND_LANES_PASS(Name, (Floats & dst, Floats & a, Floats & b, Extent & n), dst, a, b)
#define ASCEND_LANES_SCALAR(Name) \
  ASCEND_LANES_PASS(Name, (Floats & dst, Floats & a, float s, Extent& n), dst, a, s)

ASCEND_LANES_UNARY(Abs)
ASCEND_LANES_UNARY(Exp)
ASCEND_LANES_UNARY(Ln)
ASCEND_LANES_UNARY(Sqrt)
ASCEND_LANES_BINARY(Add)
ASCEND_LANES_BINARY(Sub)
ASCEND_LANES_BINARY(Mul)
ASCEND_LANES_BINARY(Div)
ASCEND_LANES_BINARY(AddRelu)
ASCEND_LANES_SCALAR(Adds)
ASCEND_LANES_SCALAR(Muls)
ASCEND_LANES_SCALAR(Mins)
ASCEND_LANES_SCALAR(Maxs)
ASCEND_LANES_SCALAR(Axpy)

ASCEND_FORMULA void Fill(Floats& dst, float s, Extent& n) {
  AscendC::Duplicate(dst, s, n.count);
  EndPass(n);
}

// Muls in place, for a factor that is usually 1. Only here is a pass worth a test.
ASCEND_FORMULA void Scale(Floats& x, float factor, Extent& n) {
  if (factor != 1.0f) Muls(x, x, factor, n);
}

// Likewise Adds in place, for a term that is often 0.
ASCEND_FORMULA void Offset(Floats& x, float term, Extent& n) {
  if (term != 0.0f) AscendC::Adds(x, x, term, n.count);
  EndPass(n);
}

// A NaN is not marked.
ASCEND_FORMULA void MarkAtMost(Marks& dst, Floats& a, float bound, Extent& n) {
  AscendC::CompareScalar(dst, a, bound, AscendC::CMPMODE::LE, static_cast<uint32_t>(n.count));
  EndPass(n);
}

// Every such call writes the API's scratch area, so two of them never go together.
ASCEND_FORMULA void ZeroUnmarked(Floats& x, Marks& marks, Extent& n) {
  AscendC::Select(x, marks, x, 0.0f, AscendC::SELMODE::VSEL_TENSOR_SCALAR_MODE,
                  static_cast<uint32_t>(n.count));
  EndPass(n);
}

// A true division: the hardware's own reciprocal is good to 8 bits.
ASCEND_FORMULA void Reciprocal(Floats& dst, Floats& a, Extent& n) {
  const AscendC::BinaryRepeatParams strides(1, 1, 1, 8, 0, 8);
  const uint32_t repeats = static_cast<uint32_t>(n.count) / kLanes, done = repeats * kLanes;
  const uint64_t rest = static_cast<uint32_t>(n.count) - done;
  if (repeats != 0)
    AscendC::Div(dst, n.ones, a, uint64_t{kLanes}, static_cast<uint8_t>(repeats), strides);
  if (rest != 0) AscendC::Div(dst[done], n.ones, a[done], rest, 1, strides);
  EndPass(n);
}

// dst = test <= 0 ? 0 : a. `test` is lost.
ASCEND_FORMULA void ZeroWhereNotPositive(Floats& dst, Floats& a, Floats& test, Floats& spare,
                                         Extent& n) {
  const auto count = static_cast<uint32_t>(n.count);
  const Local<uint8_t> bits = spare.ReinterpretCast<uint8_t>();
  AscendC::CompareScalar(bits, test, 0.0f, AscendC::CMPMODE::LE, count);
  VectorBarrier();
  AscendC::Duplicate(test, 0.0f, n.count);
  VectorBarrier();
  AscendC::Select(dst, bits, test, a, AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, count);
  VectorBarrier();
}

// dst = a where that is finite, and `otherwise` elsewhere. All four are different buffers.
ASCEND_FORMULA void FiniteOr(Floats& dst, Floats& a, Floats& otherwise, Floats& spare, Extent& n) {
  const auto count = static_cast<uint32_t>(n.count);
  const Local<uint8_t> bits = spare.ReinterpretCast<uint8_t>();
  AscendC::Abs(dst, a, n.count);
  VectorBarrier();
  AscendC::CompareScalar(bits, dst, float{kLargestFloat}, AscendC::CMPMODE::LE, count);
  VectorBarrier();
  AscendC::Select(dst, bits, a, otherwise, AscendC::SELMODE::VSEL_TENSOR_TENSOR_MODE, count);
  VectorBarrier();
}

// Reads each word as a signed integer.
ASCEND_FORMULA void ToFloat(Floats& dst, Words& a, Extent& n) {
  AscendC::Cast(dst, a.ReinterpretCast<int32_t>(), AscendC::RoundMode::CAST_NONE,
                static_cast<uint32_t>(n.count));
  VectorBarrier();
}

#if !ASCEND_IS_310P
ASCEND_LANES_PASS(ShiftRight, (Words & dst, Words& a, uint32_t bits, Extent& n), dst, a, bits)
#endif

#undef ASCEND_LANES_PASS
#undef ASCEND_LANES_UNARY
#undef ASCEND_LANES_BINARY
#undef ASCEND_LANES_SCALAR

}  // namespace ascend_kernels::lanes
