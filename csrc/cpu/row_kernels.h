// What rows.cpp and simd/ know of each other. See kernel.h for why it is only data.
#pragma once

#include "csrc/cpu/kernel.h"
#include "op_kernel/rows/declaration.h"

namespace ascend_kernels::cpu {

// Arrays with an element for each column are padded to a multiple of this.
constexpr int64_t kColumnPadding = 32;
constexpr int64_t kIgnoredRow = -2;

// A column operand with a row for each token, which a program without values takes as it is stored.
struct TokenColumn {
  char* first;  // Null for any other.
  int64_t row_bytes;
  DType dtype;
  float offset;
};

// Equally spaced dense rows that share their other column operands.
struct RowRun {
  char* elements[rows::kMaxElements];
  int64_t row_bytes[rows::kMaxElements];
  float* columns[rows::kMaxColumns];  // In the order in which the rows' type fills its vectors.
  TokenColumn token_columns[rows::kMaxColumns];
  float* values[rows::kMaxValueTensors];  // Null without a tensor.
  // For each row: its column, kIgnoredRow, or else -1 or `cols` for one before or after the row.
  const int64_t* indices;
  int64_t rows, cols;
  float options[rows::kMaxOptions];
  Footprint footprint;
};

struct RowKernels {
  void (*run[2])(const RowRun& run);  // [sums the columns]
};

template <typename Program>
struct ProgramKernels : RowKernels {};

// For a column operand of the table's type, beside rows of type `rows`.
struct ColumnKernels {
  void (*widen)(float* floats, const char* stored, int64_t cols, float offset, DType rows);
  void (*narrow)(char* stored, const float* floats, int64_t cols, DType rows);
  // Adds `sums` to `totals`, and clears them.
  void (*flush)(double* totals, float* sums, int64_t count);
};

}  // namespace ascend_kernels::cpu
