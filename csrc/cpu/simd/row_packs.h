// Goes along a row in packs, for kernels that reduce it.
#pragma once

#include "csrc/cpu/simd/storage.h"

namespace ascend_kernels::cpu {
namespace {

// A whole pack of a row, at `column`.
struct WholePack {
  int64_t column;

  template <typename T>
  ASCEND_INLINE Pack Load(const char* row) const {
    return T::Load(row + column * T::kBytes);
  }
  template <typename T>
  ASCEND_INLINE void Store(char* row, Pack x) const {
    T::Store(row + column * T::kBytes, x);
  }
  ASCEND_INLINE Floats OrElse(Floats x, Ints /*lane_columns*/, Floats /*otherwise*/) const {
    return x;
  }
};

// The last `count` elements of a row. The lanes past them load as 0.
struct LastPack {
  int64_t column, count;

  template <typename T>
  ASCEND_INLINE Pack Load(const char* row) const {
    char padded[kPackElements * T::kBytes] = {};
    __builtin_memcpy(padded, row + column * T::kBytes, count * T::kBytes);
    return T::Load(padded);
  }
  template <typename T>
  ASCEND_INLINE void Store(char* row, Pack x) const {
    char padded[kPackElements * T::kBytes];
    T::Store(padded, x);
    __builtin_memcpy(row + column * T::kBytes, padded, count * T::kBytes);
  }
  // Replaces the lanes past the row's end.
  ASCEND_INLINE Floats OrElse(Floats x, Ints lane_columns, Floats otherwise) const {
    return lane_columns < static_cast<int32_t>(count) ? x : otherwise;
  }
};

#define ASCEND_INLINE_LAMBDA __attribute__((always_inline))

template <typename Visit>
ASCEND_INLINE void ForEachPack(int64_t columns, Visit visit) {
  int64_t column = 0;
  for (; column + kPackElements <= columns; column += kPackElements) visit(WholePack{column});
  if (column < columns) visit(LastPack{column, columns - column});
}

template <typename T, typename At>
ASCEND_INLINE void Prefetch(const char* row, At at) {
  ASCEND_UNROLL for (int line = 0; line < kPackElements * T::kBytes; line += 64) {
    __builtin_prefetch(row + at.column * T::kBytes + line);
  }
}

ASCEND_INLINE Pack LoadFloats(const float* from) {
  return Float32::Load(reinterpret_cast<const char*>(from));
}
ASCEND_INLINE void StoreFloats(float* to, Pack x) {
  Float32::Store(reinterpret_cast<char*>(to), x);
}

// BFloat16::Store needs each NaN's low bits clear.
ASCEND_INLINE Floats WithPlainNan(Floats x) { return x == x ? x : Splat(__builtin_nanf("")); }

// Which of a pack's elements each lane of one of its vectors holds.
template <typename T, int kHalf>
ASCEND_INLINE Ints LaneColumns() {
  Ints columns{};
  ASCEND_UNROLL for (int i = 0; i < kLanes; ++i) {
    columns[i] = T::kType == DType::kBFloat16 ? 2 * i + kHalf : kHalf * kLanes + i;
  }
  return columns;
}

// Combines the lanes pairwise.
template <typename Combine>
ASCEND_INLINE float FoldLanes(Floats x, Combine combine) {
  using Quad = float __attribute__((vector_size(16)));
  Quad quads[kLanes / 4];
  __builtin_memcpy(quads, &x, sizeof(x));
  ASCEND_UNROLL for (int half = kLanes / 8; half > 0; half /= 2) {
    ASCEND_UNROLL for (int i = 0; i < half; ++i) quads[i] = combine(quads[i], quads[i + half]);
  }
  return combine(combine(quads[0][0], quads[0][2]), combine(quads[0][1], quads[0][3]));
}

}  // namespace
}  // namespace ascend_kernels::cpu
