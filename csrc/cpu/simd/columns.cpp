// A row program's column operands, to and from floats.
#include "csrc/cpu/row_kernels.h"
#include "csrc/cpu/simd/column_packs.h"
#include "csrc/cpu/simd/table.h"

namespace ascend_kernels::cpu {
namespace {

static_assert(kColumnPadding % kPackElements == 0);

template <typename W>
void Widen(float* floats, const char* stored, int64_t cols, float offset, DType rows) {
  ForEachPack(cols, [&](auto at) ASCEND_INLINE_LAMBDA {
    StoreFloats(floats + at.column, LoadBeside<W>(rows, at, stored, offset));
  });
}

template <typename W>
void Narrow(char* stored, const float* floats, int64_t cols, DType rows) {
  ForEachPack(cols, [&](auto at) ASCEND_INLINE_LAMBDA {
    StoreBeside<W>(rows, at, stored, LoadFloats(floats + at.column));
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
