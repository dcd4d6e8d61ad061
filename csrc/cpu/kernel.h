// What the portable loops and the vectorised kernels in simd/ know of each other.
//
// This header defines no function. The linker keeps one copy of an inline function, and that copy
// could be the one compiled for instructions that the machine lacks.
#pragma once

#include <cstdint>

#include "op_kernel/common/dtype.h"

namespace ascend_kernels::cpu {

constexpr int kMaxOperands = 12;

// How much memory the whole call touches.
enum class Footprint {
  kSmall,  // A core's own cache holds it.
  kLarge,
  kHuge,  // No cache holds it, so stores may bypass them. The caller then needs a fence.
};

// Equal rows of every operand, outputs first. Each row is dense.
struct Block {
  char* data[kMaxOperands];
  int64_t row_bytes[kMaxOperands];  // From one row to the next.
  int64_t rows;
  int64_t columns;
  Footprint footprint;
  const float* options;
};

// An elementwise function. It needs at least `step` columns, and finishes a row by going over its
// last `step` again, so one that works in place needs a multiple of `step`.
struct Kernel {
  void (*run)(const Block& block);
  int outputs;
  int step;  // A power of two.
  // If not null, `run` for rows in which the first two inputs are the even and the odd elements of
  // one dense row, and so are the outputs if there are two.
  void (*run_pairs)(const Block& block) = nullptr;
  const float* options = nullptr;  // The caller's numbers, which every block carries.
};

template <template <DType, uint32_t> class Formula, uint32_t kVariant>
struct FormulaKernel : Kernel {};

enum class Isa { kBaseline, kAvx2, kAvx512 };

// An operator's kernels: a struct of its own choosing. simd/ is compiled once for each instruction
// set, and defines these with ASCEND_CPU_TABLE.
template <typename Table, Isa kIsa>
const Table& Compiled(DType dtype);

}  // namespace ascend_kernels::cpu
