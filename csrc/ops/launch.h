// What the operators share when they launch.
#pragma once

#include <algorithm>

#include "csrc/ops/device.h"
#include "op_kernel/common/elementwise_tiling.h"

namespace ascend_kernels::ops {

inline uint8_t* Pointer(const TensorView& tensor) {
  return reinterpret_cast<uint8_t*>(tensor.address);
}

inline uint32_t CoresFor(int64_t shares, const Platform& platform) {
  return static_cast<uint32_t>(std::min<int64_t>(shares, platform.cores));
}

// `outputs` and `inputs` are in the formula's order.
void LaunchElementwise(Device& device, const char* kernel, const FormulaShape& formula,
                       std::vector<TensorView> outputs, std::vector<TensorView> inputs,
                       uint32_t variant = 0);

}  // namespace ascend_kernels::ops
