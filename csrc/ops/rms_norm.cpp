#include "op_kernel/rms_norm/rms_norm.h"

#include "csrc/ops/rows.h"

namespace ascend_kernels::ops {
namespace {

void Forward(Target& target, Tensor y, rows::Argument sum, rows::Argument rstd, Tensor x,
             rows::Argument residual, OptionalTensor weight, double eps, double offset) {
  rows::Call call;
  call.elements = {x, y, residual, sum};
  call.columns = {weight};
  call.column_offsets = {static_cast<float>(offset)};
  call.values = {rstd};
  call.options = {static_cast<float>(eps)};
  (residual ? RunRows<RmsNorm<true>> : RunRows<RmsNorm<false>>)(target, "rms_norm", call);
}

void Norm(Target& target, Tensor y, Tensor x, OptionalTensor weight, double eps, double offset) {
  Forward(target, y, {}, {}, x, {}, weight, eps, offset);
}
ASCEND_OPERATOR(rms_norm, Norm);

void NormWithRstd(Target& target, Tensor y, Tensor rstd, Tensor x, OptionalTensor weight,
                  double eps, double offset) {
  Forward(target, y, {}, rstd, x, {}, weight, eps, offset);
}
ASCEND_OPERATOR(_rms_norm_with_rstd, NormWithRstd);

void AddNorm(Target& target, Tensor y, Tensor sum, Tensor x, Tensor residual, OptionalTensor weight,
             double eps, double offset) {
  Forward(target, y, sum, {}, x, residual, weight, eps, offset);
}
ASCEND_OPERATOR(add_rms_norm, AddNorm);

void AddNormWithRstd(Target& target, Tensor y, Tensor sum, Tensor rstd, Tensor x, Tensor residual,
                     OptionalTensor weight, double eps, double offset) {
  Forward(target, y, sum, rstd, x, residual, weight, eps, offset);
}
ASCEND_OPERATOR(_add_rms_norm_with_rstd, AddNormWithRstd);

void Backward(Target& target, Tensor dx, rows::Argument dweight, Tensor grad, Tensor x, Tensor rstd,
              rows::Argument weight, OptionalTensor grad_sum, double offset) {
  rows::Call call;
  call.elements = {x, grad, dx, grad_sum};
  call.columns = {weight, dweight};
  call.column_offsets = {static_cast<float>(offset)};
  call.values = {rstd};
  const auto run = grad_sum ? RunRows<RmsNormGrad<true>> : RunRows<RmsNormGrad<false>>;
  run(target, "rms_norm_grad", call);
}

void Gradients(Target& target, Tensor dx, Tensor dweight, Tensor grad, Tensor x, Tensor rstd,
               Tensor weight, OptionalTensor grad_sum, double offset) {
  Backward(target, dx, dweight, grad, x, rstd, weight, grad_sum, offset);
}
ASCEND_OPERATOR(rms_norm_grad, Gradients);

void InputGradient(Target& target, Tensor dx, Tensor grad, Tensor x, Tensor rstd,
                   OptionalTensor weight, OptionalTensor grad_sum, double offset) {
  Backward(target, dx, {}, grad, x, rstd, weight, grad_sum, offset);
}
ASCEND_OPERATOR(_rms_norm_input_grad, InputGradient);

}  // namespace
}  // namespace ascend_kernels::ops
