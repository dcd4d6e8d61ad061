// The loops around a tile. Shared by host and device code.
#pragma once

#include <cstdint>

namespace ascend_kernels {

// Tile numbers count through the axes, axis 0 fastest.
template <uint32_t kAxes, uint32_t kOperands>
struct Grid {
  int64_t rank;
  int64_t sizes[kAxes];
  int64_t strides[kAxes][kOperands];  // In elements, from one tile to the next.
};

}  // namespace ascend_kernels
