// Packs of a column operand, in the order in which the rows' own type fills its vectors.
#pragma once

#include "csrc/cpu/simd/row_packs.h"

namespace ascend_kernels::cpu {
namespace {

// Unzip and Zip work within each 128 bits. This puts their pairs of lanes in order, or undoes that.
template <bool kUndoes>
ASCEND_INLINE Floats OrderPairs(Floats x) {
  using Pairs = uint64_t __attribute__((vector_size(kVectorBytes)));
  constexpr int kPairs = kLanes / 2;
  Pairs ordered{};
  ASCEND_UNROLL for (int i = 0; i < kPairs; ++i) {
    const int unzipped = 2 * i % kPairs + 2 * i / kPairs;
    ordered[kUndoes ? unzipped : i] = Pairs(x)[kUndoes ? i : unzipped];
  }
  return Floats(ordered);
}

// A pack of bfloat16 holds the even elements and then the odd ones, so floats beside it must too.
ASCEND_INLINE Pack Separate(Pack x) {
  x = Unzip(x);
  return {OrderPairs<false>(x.first), OrderPairs<false>(x.second)};
}

ASCEND_INLINE Pack Interleave(Pack x) {
  return Zip({OrderPairs<true>(x.first), OrderPairs<true>(x.second)});
}

// The operand has type W, and the rows have type `rows`.
template <typename W, typename At>
ASCEND_INLINE Pack LoadBeside(DType rows, At at, const char* stored, float offset) {
  const bool separated = rows == DType::kBFloat16;
  const bool as_rows = separated && W::kType == DType::kBFloat16;
  Pack w = as_rows ? at.template Load<W>(stored) : at.template Load<typename W::Ordered>(stored);
  w = {WithPlainNan(w.first + offset), WithPlainNan(w.second + offset)};
  return separated && !as_rows ? Separate(w) : w;
}

template <typename W, typename At>
ASCEND_INLINE void StoreBeside(DType rows, At at, char* stored, Pack x) {
  const bool separated = rows == DType::kBFloat16;
  if (separated && W::kType == DType::kBFloat16) return at.template Store<W>(stored, x);
  at.template Store<typename W::Ordered>(stored, separated ? Interleave(x) : x);
}

// Calls `visit` with a value of the type that `dtype` names.
template <typename Visit>
ASCEND_INLINE void WithType(DType dtype, Visit visit) {
  if (dtype == DType::kFloat32) return visit(Float32());
  if (dtype == DType::kBFloat16) return visit(BFloat16());
  visit(Float16());
}

}  // namespace
}  // namespace ascend_kernels::cpu
