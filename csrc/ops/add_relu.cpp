#include "csrc/ops/launch.h"
#include "csrc/ops/operators.h"
#include "op_kernel/add_relu_tiling.h"

namespace ascend_kernels::ops {

void AddRelu(Device& device, Tensor out, Tensor x, Tensor y) {
  LaunchElementwise(device, "add_relu", kAddReluShape, {out}, {x, y});
}

void AddReluGrad(Device& device, Tensor dx, Tensor grad, Tensor result) {
  LaunchElementwise(device, "add_relu_grad", kAddReluGradShape, {dx}, {grad, result});
}

}  // namespace ascend_kernels::ops
