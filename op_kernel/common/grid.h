// From a tile's number to its place in each operand.
#pragma once

#include "kernel_operator.h"
#include "op_kernel/common/grid_tiling.h"

namespace ascend_kernels {

template <uint32_t kAxes, uint32_t kOperands>
__aicore__ inline void Locate(const Grid<kAxes, kOperands>& grid, int64_t tile,
                              int64_t (&indices)[kAxes], int64_t (&offsets)[kOperands]) {
  for (uint32_t operand = 0; operand < kOperands; ++operand) offsets[operand] = 0;
  for (int64_t axis = 0; axis < grid.rank; ++axis) {
    const int64_t rest = tile / grid.sizes[axis];
    const int64_t index = tile - rest * grid.sizes[axis];
    for (uint32_t operand = 0; operand < kOperands; ++operand) {
      offsets[operand] += index * grid.strides[axis][operand];
    }
    indices[axis] = index;
    tile = rest;
  }
}

}  // namespace ascend_kernels
