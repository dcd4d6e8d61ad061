#include "csrc/cpu/strided_copy.h"

#include <cstring>
#include <utility>

namespace ascend_kernels::cpu {
namespace {

// Dense rows of kMove to 2 kMove bytes, each as two moves that may overlap.
template <int kMove>
void CopyShortRows(Plane to, Plane from, int64_t rows, int64_t bytes) {
  for (int64_t row = 0; row < rows; ++row) {
    char* target = to.data + row * to.row_bytes;
    const char* source = from.data + row * from.row_bytes;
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
    std::memcpy(to.data + row * to.row_bytes, from.data + row * from.row_bytes, bytes);
  }
}

template <int kBytes>
inline void CopyElements(Plane to, Plane from, int64_t rows, int64_t columns) {
  for (int64_t row = 0; row < rows; ++row) {
    char* __restrict target = to.data + row * to.row_bytes;
    const char* __restrict source = from.data + row * from.row_bytes;
#pragma GCC unroll 4
    for (int64_t column = 0; column < columns; ++column) {
      std::memcpy(target + column * to.column_bytes, source + column * from.column_bytes, kBytes);
    }
  }
}

template <int kBytes>
void CopySparse(Plane to, Plane from, int64_t rows, int64_t columns) {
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
  // Go down the columns if they are dense or the rows are very short.
  if (rows > 1 && (from.row_bytes == element_bytes || columns < 4) && from.column_bytes != 0) {
    std::swap(to.row_bytes, to.column_bytes);
    std::swap(from.row_bytes, from.column_bytes);
    std::swap(rows, columns);
  }
  (element_bytes == 4 ? CopySparse<4> : CopySparse<2>)(to, from, rows, columns);
}

}  // namespace ascend_kernels::cpu
