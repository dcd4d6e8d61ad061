// A row program's column operands, to and from floats.
#include "csrc/cpu/row_kernels.h"
#include "csrc/cpu/simd/row_packs.h"
#include "csrc/cpu/simd/table.h"

namespace ascend_kernels::cpu {
namespace {

static_assert(kColumnPadding % kPackElements == 0);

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

template <typename W>
void Widen(float* floats, const char* stored, int64_t cols, float offset, DType rows) {
  const bool separated = rows == DType::kBFloat16;
  const bool as_rows = separated && W::kType == DType::kBFloat16;
  ForEachPack(cols, [&](auto at) ASCEND_INLINE_LAMBDA {
    Pack w = as_rows ? at.template Load<W>(stored) : at.template Load<typename W::Ordered>(stored);
    w = {WithPlainNan(w.first + offset), WithPlainNan(w.second + offset)};
    StoreFloats(floats + at.column, separated && !as_rows ? Separate(w) : w);
  });
}

template <typename W>
void Narrow(char* stored, const float* floats, int64_t cols, DType rows) {
  const bool separated = rows == DType::kBFloat16;
  ForEachPack(cols, [&](auto at) ASCEND_INLINE_LAMBDA {
    const Pack sums = LoadFloats(floats + at.column);
    if (separated && W::kType == DType::kBFloat16) return at.template Store<W>(stored, sums);
    at.template Store<typename W::Ordered>(stored, separated ? Interleave(sums) : sums);
  });
}

void Flush(double* totals, float* sums, int64_t count) {
  for (; count > 0; count -= kLanes, totals += kLanes, sums += kLanes) {
    for (int i = 0; i < kLanes; ++i) totals[i] += sums[i], sums[i] = 0;
  }
}

template <typename W>
constexpr ColumnKernels MakeKernels() {
  return {Widen<W>, Narrow<W>, Flush};
}

}  // namespace

ASCEND_CPU_TABLE(MakeKernels, ColumnKernels)

}  // namespace ascend_kernels::cpu
