#include "csrc/ops/launch.h"
#include "csrc/ops/operators.h"
#include "op_kernel/geglu_tiling.h"

namespace ascend_kernels::ops {
namespace {

void LaunchGrad(Device& device, Tensor dgate, Tensor dup, Tensor grad, Tensor gate, Tensor up,
                const std::optional<TensorView>& gelu, bool tanh) {
  std::vector<TensorView> inputs{gate, up, grad};
  if (gelu) inputs.push_back(*gelu);
  LaunchElementwise(device, "gelu_mul_grad",
                    gelu ? kGeluMulGradShape<kGeluGiven> : kGeluMulGradShape<0>, {dgate, dup},
                    std::move(inputs), (tanh ? kGeluTanh : 0) | (gelu ? kGeluGiven : 0));
}

}  // namespace

void GeluMul(Device& device, Tensor out, Tensor gate, Tensor up, bool tanh) {
  LaunchElementwise(device, "gelu_mul", kGeluMulShape, {out}, {gate, up}, tanh ? kGeluTanh : 0);
}

void GeluMulGrad(Device& device, Tensor dgate, Tensor dup, Tensor grad, Tensor gate, Tensor up,
                 bool tanh) {
  LaunchGrad(device, dgate, dup, grad, gate, up, std::nullopt, tanh);
}

void Geglu(Device& device, Tensor out, Tensor x, size_t dim, bool tanh, bool activate_left) {
  GeluMul(device, out, x.Half(dim, !activate_left), x.Half(dim, activate_left), tanh);
}

void GegluGrad(Device& device, Tensor dx, Tensor grad, Tensor x,
               const std::optional<TensorView>& gelu, size_t dim, bool tanh, bool activate_left) {
  LaunchGrad(device, dx.Half(dim, !activate_left), dx.Half(dim, activate_left), grad,
             x.Half(dim, !activate_left), x.Half(dim, activate_left), gelu, tanh);
}

}  // namespace ascend_kernels::ops
