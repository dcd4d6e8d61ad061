// Copies between layouts, bit for bit.
#pragma once

#include <cstdint>

namespace ascend_kernels::cpu {

// Rows and columns of one operand.
struct Plane {
  char* data;
  int64_t row_bytes;     // From one row to the next.
  int64_t column_bytes;  // From one column to the next.

  char* At(int64_t row, int64_t column) const {
    return data + row * row_bytes + column * column_bytes;
  }
};

// The planes must not overlap. An element is 2 or 4 bytes.
void CopyPlane(Plane to, Plane from, int64_t rows, int64_t columns, int64_t element_bytes);

}  // namespace ascend_kernels::cpu
