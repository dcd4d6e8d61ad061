// What the host tells the kernel that adds up partial sums. Shared by host and device code.
#pragma once

#include "op_kernel/common/dtype.h"
#include "op_kernel/common/grid_tiling.h"
#include "op_kernel/common/units.h"

namespace ascend_kernels {

constexpr uint32_t kSumPartsAxes = 6;

// Grid axis 0 counts tiles along a row, and axis 1 the outputs. A part has its output's strides.
struct SumPartsTiling {
  Grid<kSumPartsAxes, 1> grid;
  int64_t tiles;
  int64_t cols;
  int64_t part_stride;
  uint32_t parts;
  uint32_t tile_cols;
  uint32_t cores;
  uint32_t terms[kSlots];  // This and the rest are byte offsets in UB.
  uint32_t sums[kSlots];
  uint32_t ub_total;
};

struct SumPartsLaunch {
  uint8_t* outputs[2];
  uint8_t* parts[2];  // The first part of each output, in float32.
  DType dtype;
  uint32_t cores;
  SumPartsTiling tiling;
};

}  // namespace ascend_kernels
