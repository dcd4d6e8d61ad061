#include "csrc/cpu/strided_copy.h"

#include <algorithm>
#include <cstring>
#include <type_traits>
#include <utility>

namespace ascend_kernels::cpu {
namespace {

// Dense rows of kMove to 2 kMove bytes, each as two moves that may overlap.
template <int kMove>
void CopyShortRows(Plane to, Plane from, int64_t rows, int64_t bytes) {
  for (int64_t row = 0; row < rows; ++row) {
    char* target = to.At(row, 0);
    const char* source = from.At(row, 0);
    std::memcpy(target, source, kMove);
    std::memcpy(target + bytes - kMove, source + bytes - kMove, kMove);
  }
}

void CopyDenseRows(Plane to, Plane from, int64_t rows, int64_t bytes) {
  if (bytes <= 8) return CopyShortRows<4>(to, from, rows, bytes);
  if (bytes <= 16) return CopyShortRows<8>(to, from, rows, bytes);
  if (bytes <= 32) return CopyShortRows<16>(to, from, rows, bytes);
  if (bytes <= 64) return CopyShortRows<32>(to, from, rows, bytes);
  for (int64_t row = 0; row < rows; ++row) {
    std::memcpy(to.At(row, 0), from.At(row, 0), bytes);
  }
}

template <int kBytes>
inline void CopyElements(Plane to, Plane from, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    char* __restrict target = to.At(row, 0);
    const char* __restrict source = from.At(row, 0);
#pragma GCC unroll 4
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(target + column * to.column_bytes, source + column * from.column_bytes, kBytes);
    }
  }
}

#if defined(__clang__)
#define ASCEND_SHUFFLE(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define ASCEND_SHUFFLE(a, b, ...) __builtin_shuffle(a, b, decltype(a){__VA_ARGS__})
#endif

using FourWords = uint32_t __attribute__((vector_size(16)));
using EightShorts = uint16_t __attribute__((vector_size(16)));

void Zip(FourWords a, FourWords b, FourWords* out) {
  out[0] = ASCEND_SHUFFLE(a, b, 0, 4, 1, 5);
  out[1] = ASCEND_SHUFFLE(a, b, 2, 6, 3, 7);
}

void Zip(EightShorts a, EightShorts b, EightShorts* out) {
  out[0] = ASCEND_SHUFFLE(a, b, 0, 8, 1, 9, 2, 10, 3, 11);
  out[1] = ASCEND_SHUFFLE(a, b, 4, 12, 5, 13, 6, 14, 7, 15);
}

// A square of kSide vectors. Each round of zips moves one bit of the row index into the column's.
template <int kSide>
void TransposeSquare(char* to, int64_t to_bytes, const char* from, int64_t from_bytes) {
  using Vector = std::conditional_t<kSide == 4, FourWords, EightShorts>;
  Vector lines[kSide], zipped[kSide];
  for (int i = 0; i < kSide; ++i) std::memcpy(&lines[i], from + i * from_bytes, sizeof(Vector));
  for (int round = 1; round < kSide; round *= 2) {
    for (int i = 0; i < kSide / 2; ++i) Zip(lines[i], lines[i + kSide / 2], zipped + 2 * i);
    for (int i = 0; i < kSide; ++i) lines[i] = zipped[i];
  }
  for (int i = 0; i < kSide; ++i) std::memcpy(to + i * to_bytes, &lines[i], sizeof(Vector));
}

// From dense columns to dense rows. The last squares overlap their neighbours.
template <int kSide>
void Transpose(Plane to, Plane from, int64_t rows, int64_t columns) {
  constexpr int kColumnsAhead = 16;  // No processor foresees such long strides.
  for (int64_t left = 0; left < columns; left += kSide) {
    const int64_t column = std::min(left, columns - kSide);
    for (int i = 0; i < kSide; ++i) {
      const char* ahead = from.data + (column + kColumnsAhead + i) * from.column_bytes;
      __builtin_prefetch(ahead);
      __builtin_prefetch(ahead + (rows - 1) * from.row_bytes);
    }
    for (int64_t top = 0; top < rows; top += kSide) {
      const int64_t row = std::min(top, rows - kSide);
      TransposeSquare<kSide>(to.At(row, column), to.row_bytes, from.At(row, column),
                             from.column_bytes);
    }
  }
}

template <int kBytes>
void CopySparse(Plane to, Plane from, int64_t rows, int64_t columns) {
  constexpr int kSide = 16 / kBytes;
  if (to.column_bytes == kBytes && from.row_bytes == kBytes && from.column_bytes != 0 &&
      std::min(rows, columns) >= kSide) {
    return Transpose<kSide>(to, from, rows, columns);
  }
  if (columns < 4 && rows > columns) {  // Go the long way.
    std::swap(to.row_bytes, to.column_bytes);
    std::swap(from.row_bytes, from.column_bytes);
    std::swap(rows, columns);
  }
  // Given constant strides, the compiler vectorises a broadcast and a de-interleave.
  if (to.column_bytes == kBytes && from.column_bytes == 0) {
    CopyElements<kBytes>({to.data, to.row_bytes, kBytes}, {from.data, from.row_bytes, 0}, rows,
                         columns);
  } else if (to.column_bytes == kBytes && from.column_bytes == 2 * kBytes) {
    CopyElements<kBytes>({to.data, to.row_bytes, kBytes}, {from.data, from.row_bytes, 2 * kBytes},
                         rows, columns);
  } else {
    CopyElements<kBytes>(to, from, rows, columns);
  }
}

}  // namespace

void CopyPlane(Plane to, Plane from, int64_t rows, int64_t columns, int64_t element_bytes) {
  if (columns > 1 && to.column_bytes == element_bytes && from.column_bytes == element_bytes) {
    return CopyDenseRows(to, from, rows, columns * element_bytes);
  }
  (element_bytes == 4 ? CopySparse<4> : CopySparse<2>)(to, from, rows, columns);
}

}  // namespace ascend_kernels::cpu
