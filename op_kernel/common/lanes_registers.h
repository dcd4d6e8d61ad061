// lanes.h on the 950, whose vector unit works on registers.
#pragma once

#include "op_kernel/common/ub.h"

#define ASCEND_FORMULA __simd_callee__ inline

namespace ascend_kernels::lanes {

namespace reg = AscendC::Reg;

using Floats = reg::RegTensor<float>;
using Words = reg::RegTensor<uint32_t>;
using Marks = reg::MaskReg;
using Extent = reg::MaskReg;

// The hardware orders register instructions itself.
ASCEND_FORMULA void Together(Extent&) {}

#define ASCEND_LANES_UNARY(Name) \
  ASCEND_FORMULA void Name(Floats& dst, Floats& a, Extent& n) { reg::Name(dst, a, n); }
#define ASCEND_LANES_BINARY(Name)                                          \
  ASCEND_FORMULA void Name(Floats& dst, Floats& a, Floats& b, Extent& n) { \
    reg::Name(dst, a, b, n);                                               \
  }
#define ASCEND_LANES_SCALAR(Name) \
  ASCEND_FORMULA void Name(Floats& dst, Floats& a, float s, Extent& n) { reg::Name(dst, a, s, n); }

// Exp, Ln and Div take subnormal operands and results as 0, so a formula must keep clear of them.
ASCEND_LANES_UNARY(Exp)
ASCEND_LANES_UNARY(Ln)
ASCEND_LANES_UNARY(Abs)
ASCEND_LANES_BINARY(Add)
ASCEND_LANES_BINARY(Sub)
ASCEND_LANES_BINARY(Mul)
ASCEND_LANES_BINARY(Div)
ASCEND_LANES_SCALAR(Adds)
ASCEND_LANES_SCALAR(Muls)
ASCEND_LANES_SCALAR(Mins)
ASCEND_LANES_SCALAR(Maxs)
ASCEND_LANES_SCALAR(Axpy)

#undef ASCEND_LANES_UNARY
#undef ASCEND_LANES_BINARY
#undef ASCEND_LANES_SCALAR

ASCEND_FORMULA void Fill(Floats& dst, float s, Extent& n) { reg::Duplicate(dst, s, n); }
ASCEND_FORMULA void Scale(Floats& x, float factor, Extent& n) { Muls(x, x, factor, n); }
ASCEND_FORMULA void Offset(Floats& x, float term, Extent& n) { Adds(x, x, term, n); }

ASCEND_FORMULA void MarkAtMost(Marks& dst, Floats& a, float bound, Extent& n) {
  reg::Compares<float, AscendC::CMPMODE::LE>(dst, a, bound, n);
}

ASCEND_FORMULA void ZeroUnmarked(Floats& x, Marks& marks, Extent&) {
  Floats zeros;
  reg::Duplicate(zeros, 0.0f);
  reg::Select(x, x, zeros, marks);
}

ASCEND_FORMULA void AddRelu(Floats& dst, Floats& a, Floats& b, Extent& n) {
  reg::Add(dst, a, b, n);
  reg::Relu(dst, dst, n);
}

// The hardware's root takes a subnormal as 0, so one is scaled up first. CANN's own form of this,
// PRECISION_1ULP_FTZ_FALSE, refuses float32 before 9.1.
ASCEND_FORMULA void Sqrt(Floats& dst, Floats& a, Extent& n) {
  Extent subnormal;
  Floats scaled, root;
  reg::Compares<float, AscendC::CMPMODE::LT>(subnormal, a, 0x1p-126f, n);
  reg::Muls(scaled, a, 0x1p24f, n);
  reg::Select(scaled, scaled, a, subnormal);
  reg::Sqrt(root, scaled, n);
  reg::Muls(scaled, root, 0x1p-12f, n);
  reg::Select(dst, scaled, root, subnormal);
}

// For `a` above 2^-126. The division would flush a subnormal 1 / a to 0, but 4 / a is never one.
ASCEND_FORMULA void Reciprocal(Floats& dst, Floats& a, Extent& n) {
  Floats fours;
  reg::Duplicate(fours, 4.0f);
  reg::Div(dst, fours, a, n);
  reg::Muls(dst, dst, 0.25f, n);
}

ASCEND_FORMULA void FiniteOr(Floats& dst, Floats& a, Floats& otherwise, Floats& spare, Extent& n) {
  Extent finite;
  reg::Abs(spare, a, n);
  reg::Compares<float, AscendC::CMPMODE::LE>(finite, spare, kLargestFloat, n);
  reg::Select(dst, a, otherwise, finite);
}

ASCEND_FORMULA void ZeroWhereNotPositive(Floats& dst, Floats& a, Floats& test, Floats& spare,
                                         Extent& n) {
  Extent not_positive;
  reg::Compares<float, AscendC::CMPMODE::LE>(not_positive, test, 0.0f, n);
  reg::Duplicate(spare, 0.0f);
  reg::Select(dst, spare, a, not_positive);
}

constexpr reg::CastTrait kWidening = {reg::RegLayout::ZERO, reg::SatMode::UNKNOWN,
                                      reg::MaskMergeMode::ZEROING, AscendC::RoundMode::UNKNOWN};
constexpr reg::CastTrait kNarrowing = {reg::RegLayout::ZERO, reg::SatMode::NO_SAT,
                                       reg::MaskMergeMode::ZEROING, AscendC::RoundMode::CAST_RINT};
constexpr reg::CastTrait kFromInteger = {reg::RegLayout::UNKNOWN, reg::SatMode::UNKNOWN,
                                         reg::MaskMergeMode::ZEROING,
                                         AscendC::RoundMode::CAST_RINT};

ASCEND_FORMULA void ToFloat(Floats& dst, Words& a, Extent& n) {
  reg::Cast<float, int32_t, kFromInteger>(dst, (reg::RegTensor<int32_t>&)a, n);
}

ASCEND_FORMULA void ShiftRight(Words& dst, Words& a, uint32_t bits, Extent& n) {
  reg::ShiftRights(dst, a, static_cast<int16_t>(bits), n);
}

template <typename T>
ASCEND_FORMULA void LoadFloats(Floats& dst, __ubuf__ T* src, Extent& n) {
  if constexpr (std::is_same_v<T, float>) {
    reg::LoadAlign(dst, src);
  } else {
    reg::RegTensor<T> narrow;
    reg::LoadAlign<T, reg::LoadDist::DIST_UNPACK_B16>(narrow, src);
    reg::Cast<float, T, kWidening>(dst, narrow, n);
  }
}

template <typename T>
ASCEND_FORMULA void StoreFloats(__ubuf__ T* dst, Floats& src, Extent& n) {
  if constexpr (std::is_same_v<T, float>) {
    reg::StoreAlign(dst, src, n);
  } else {
    reg::RegTensor<T> narrow;
    reg::Cast<T, float, kNarrowing>(narrow, src, n);
    reg::StoreAlign<T, reg::StoreDist::DIST_PACK_B32>(dst, narrow, n);
  }
}

template <typename T>
__aicore__ inline __ubuf__ T* AddressOf(const Local<T>& tensor) {
  return (__ubuf__ T*)tensor.GetPhyAddr();
}

}  // namespace ascend_kernels::lanes
