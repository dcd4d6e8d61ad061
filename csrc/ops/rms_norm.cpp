#include "csrc/cpu/rms_norm.h"

#include "csrc/ops/declaration.h"
#include "csrc/ops/rows.h"
#include "op_host/errors.h"
#include "op_kernel/rms_norm/rms_norm_shapes.h"

namespace ascend_kernels::ops {
namespace {

void RequireDenseRows(const RowOperands& operands) {
  const auto require_dense = [](OptionalTensor x) {
    if (x && x->sizes.back() > 1 && x->strides.back() != 1) {
      throw StridedError("the last axis is not dense");
    }
  };
  for (OptionalTensor x : operands.rows) require_dense(x);
  require_dense(operands.weights);
  OptionalTensor values = operands.rows[kRowValue];
  if (!values) return;
  int64_t step = 1;
  for (size_t dim = values->Rank(); dim-- > 0; step *= values->sizes[dim]) {
    if (values->sizes[dim] > 1 && values->strides[dim] != step) {
      throw StridedError("the rows' values are not contiguous");
    }
  }
}

void Forward(Target& target, Tensor y, OptionalTensor sum, OptionalTensor rstd, Tensor x,
             OptionalTensor residual, OptionalTensor weight, double eps, double offset) {
  const RowOperands operands{
      {rstd, y, sum, x, residual}, weight, {}, static_cast<float>(offset), static_cast<float>(eps)};
  RequireDenseRows(operands);
  if (target.IsCpu()) return cpu::RmsNorm(operands, target.Threads());
  PlanRows(target, "rms_norm", residual ? kRmsNormShape<2> : kRmsNormShape<1>, operands);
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

void Backward(Target& target, Tensor dx, OptionalTensor dweight, Tensor grad, Tensor x, Tensor rstd,
              OptionalTensor weight, OptionalTensor grad_sum, double offset) {
  const RowOperands operands{
      {rstd, dx, std::nullopt, grad, x, grad_sum}, weight, dweight, static_cast<float>(offset)};
  RequireDenseRows(operands);
  if (target.IsCpu()) return cpu::RmsNormGrad(operands, target.Threads());
  PlanRows(target, "rms_norm_grad", grad_sum ? kRmsNormGradShape<3> : kRmsNormGradShape<2>,
           operands);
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
