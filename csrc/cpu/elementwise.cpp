// The operators that are one kernel mapped over their tensors.
#include "csrc/cpu/instruction_set.h"
#include "csrc/cpu/loop.h"
#include "csrc/cpu/operators.h"

namespace ascend_kernels::cpu {

void GeluMul(Tensor out, Tensor gate, Tensor up, bool tanh, int threads) {
  Map(KernelsFor(out.dtype).gelu_mul[tanh], {out, gate, up}, threads);
}

void GeluMulGrad(Tensor dgate, Tensor dup, Tensor grad, Tensor gate, Tensor up, bool tanh,
                 int threads) {
  Map(KernelsFor(grad.dtype).gelu_mul_grad[tanh][false], {dgate, dup, grad, gate, up}, threads);
}

void Geglu(Tensor out, Tensor x, size_t dim, bool tanh, bool activate_left, int threads) {
  GeluMul(out, x.Half(dim, !activate_left), x.Half(dim, activate_left), tanh, threads);
}

void GegluGrad(Tensor dx, Tensor grad, Tensor x, const std::optional<TensorView>& gelu, size_t dim,
               bool tanh, bool activate_left, int threads) {
  std::vector<TensorView> operands = {dx.Half(dim, !activate_left), dx.Half(dim, activate_left),
                                      grad, x.Half(dim, !activate_left),
                                      x.Half(dim, activate_left)};
  if (gelu) operands.push_back(*gelu);
  Map(KernelsFor(grad.dtype).gelu_mul_grad[tanh][gelu.has_value()], operands, threads);
}

void Erf(Tensor out, Tensor x, int threads) { Map(KernelsFor(out.dtype).erf, {out, x}, threads); }

void ErfGrad(Tensor dx, Tensor grad, Tensor x, int threads) {
  Map(KernelsFor(dx.dtype).erf_grad, {dx, grad, x}, threads);
}

void AddRelu(Tensor out, Tensor x, Tensor y, int threads) {
  Map(KernelsFor(out.dtype).add_relu, {out, x, y}, threads);
}

void AddReluGrad(Tensor dx, Tensor grad, Tensor result, int threads) {
  Map(KernelsFor(dx.dtype).add_relu_grad, {dx, grad, result}, threads);
}

}  // namespace ascend_kernels::cpu
