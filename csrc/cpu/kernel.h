// What the portable loops and the vectorised kernels in simd/ know of each other.
//
// This header holds data alone. The linker keeps one copy of an inline function, and that copy
// could be the one compiled for instructions that the machine lacks.
#pragma once

#include <cstdint>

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
};

// An elementwise function. It needs at least `step` columns, and finishes a row by going over its
// last `step` again, so one that works in place needs a multiple of `step`.
struct Kernel {
  void (*run)(const Block& block);
  int outputs;
  int step;  // A power of two.
};

constexpr int kPhiloxWords = 4;

// One Philox counter, drawn by consecutive CUDA threads.
struct Draw {
  void* out[kPhiloxWords];  // Where each word's samples go.
  int words;                // How many of those are wanted.
  uint64_t seed;
  uint64_t counter;
  uint32_t first_thread;
  uint32_t threads;  // A multiple of 256.
  float lambd;
};

// Everything for one element type and one instruction set.
struct Kernels {
  Kernel gelu_mul[2];          // [tanh]
  Kernel gelu_mul_grad[2][2];  // [tanh][GELU is given]
  Kernel erf;
  Kernel erf_grad;
  Kernel add_relu;
  Kernel add_relu_grad;
  Kernel rotary[2][2][2];       // [float32 tables][interleave][transpose]
  Kernel rotary_table_sums[2];  // [interleave]
  Kernel narrow;                // From float32.
  void (*exponential)(const Draw& draw);
};

// Indexed by DType. simd/kernels.cpp is compiled once for each.
extern const Kernels kBaselineKernels[3];
extern const Kernels kAvx2Kernels[3];
extern const Kernels kAvx512Kernels[3];

}  // namespace ascend_kernels::cpu
