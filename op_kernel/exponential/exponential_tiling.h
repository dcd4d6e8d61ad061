// What the host tells the exponential kernel. Shared by host and device code.
#pragma once

#include "op_kernel/common/dtype.h"
#include "op_kernel/common/units.h"

namespace ascend_kernels {

constexpr uint32_t kPhiloxWords = 4;

// Byte offsets in UB.
struct ExponentialBuffers {
  uint32_t slots[kSlots];
  uint32_t words[kPhiloxWords];
  uint32_t even_temp;
  uint32_t odd_temps[2];
  uint32_t ramp;
  uint32_t total;
};

// CUDA's thread t, on its draw d, gives its word w to element (4 d + w) * threads + t. A tile is
// one draw of `tile_threads` consecutive threads. With a generator for each row, every row is laid
// out so.
struct ExponentialTiling {
  uint64_t seed;
  uint64_t first_counter;
  int64_t state_rows;  // Of the seeds and offsets that replace those two, or 0.
  int64_t elements;    // Of a row.
  int64_t threads;
  int64_t tiles;
  int64_t tiles_per_row;
  int64_t tiles_per_draw;
  uint32_t cores;
  uint32_t tile_threads;
  float scale;     // -1 / lambd
  float smallest;  // The dtype's smallest positive value.
  ExponentialBuffers ub;
};

struct ExponentialLaunch {
  uint8_t* out;
  uint8_t* states;
  DType dtype;
  ExponentialTiling tiling;
};

}  // namespace ascend_kernels
