// Tiling for the exponential kernel.
#pragma once

#include "op_host/platform.h"
#include "op_host/tensor_view.h"
#include "op_kernel/exponential_tiling.h"

namespace ascend_kernels {

// The CUDA launch to imitate.
struct ExponentialDraw {
  double lambd;
  uint64_t seed;
  uint64_t offset;
  int64_t grid_threads;
};

ExponentialTiling TileExponential(const TensorView& out, const ExponentialDraw& draw,
                                  const Platform& platform);

}  // namespace ascend_kernels
