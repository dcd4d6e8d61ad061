#include "op_kernel/layer_norm/layer_norm.h"

#include "csrc/ops/rows.h"

namespace ascend_kernels::ops {
namespace {

// What multiplies the row, what is then added to it, and their gradients.
struct Pair {
  rows::Argument factor, addend, dfactor, daddend;

  bool IsUsed() const { return factor || addend || dfactor; }
};

void Forward(Target& target, Tensor y, rows::Argument mean, rows::Argument rstd, Tensor x,
             OptionalTensor weight, OptionalTensor bias, double eps, OptionalTensor scale,
             OptionalTensor shift) {
  rows::Call call;
  call.elements = {x, y};
  call.values = {mean, rstd};
  call.options = {static_cast<float>(eps)};
  if (weight || bias) {
    call.columns = {weight, bias, scale, shift};
    call.column_offsets[LayerNorm<true>::kSecondFactor] = 1;
    if (scale || shift) return RunRows<LayerNorm<true>>(target, "layer_norm", call);
  } else {
    call.columns = {scale, shift};
    call.column_offsets[LayerNorm<false>::kFactor] = 1;
  }
  RunRows<LayerNorm<false>>(target, "layer_norm", call);
}

void Norm(Target& target, Tensor y, Tensor x, OptionalTensor weight, OptionalTensor bias,
          double eps, OptionalTensor scale, OptionalTensor shift) {
  Forward(target, y, {}, {}, x, weight, bias, eps, scale, shift);
}
ASCEND_OPERATOR(layer_norm, Norm);

void NormWithStatistics(Target& target, Tensor y, Tensor mean, Tensor rstd, Tensor x,
                        OptionalTensor weight, OptionalTensor bias, double eps,
                        OptionalTensor scale, OptionalTensor shift) {
  Forward(target, y, mean, rstd, x, weight, bias, eps, scale, shift);
}
ASCEND_OPERATOR(_layer_norm_with_statistics, NormWithStatistics);

void Backward(Target& target, Tensor dx, Tensor grad, Tensor x, Tensor mean, Tensor rstd,
              const Pair& affine, const Pair& modulation) {
  rows::Call call;
  call.elements = {grad, x, dx};
  call.values = {mean, rstd};
  if (affine.IsUsed() && modulation.IsUsed()) {
    call.columns = {affine.factor,     affine.dfactor,     affine.daddend,    affine.addend,
                    modulation.factor, modulation.dfactor, modulation.daddend};
    call.column_offsets[LayerNormGrad<true>::kSecondFactor] = 1;
    return RunRows<LayerNormGrad<true>>(target, "layer_norm_grad", call);
  }
  const Pair& only = affine.IsUsed() ? affine : modulation;
  call.columns = {only.factor, only.dfactor, only.daddend};
  call.column_offsets[LayerNormGrad<false>::kFactor] = affine.IsUsed() ? 0 : 1;
  RunRows<LayerNormGrad<false>>(target, "layer_norm_grad", call);
}

void InputGradient(Target& target, Tensor dx, Tensor grad, Tensor x, Tensor mean, Tensor rstd,
                   OptionalTensor weight, OptionalTensor bias, OptionalTensor scale,
                   OptionalTensor shift) {
  Backward(target, dx, grad, x, mean, rstd, {weight, bias, {}, {}}, {scale, shift, {}, {}});
}
ASCEND_OPERATOR(_layer_norm_input_grad, InputGradient);

void AffineGradients(Target& target, Tensor dx, Tensor dweight, Tensor dbias, Tensor grad, Tensor x,
                     Tensor mean, Tensor rstd, OptionalTensor weight, OptionalTensor bias,
                     OptionalTensor scale, OptionalTensor shift) {
  Backward(target, dx, grad, x, mean, rstd, {weight, bias, dweight, dbias}, {scale, shift, {}, {}});
}
ASCEND_OPERATOR(_layer_norm_affine_grad, AffineGradients);

void ModulationGradients(Target& target, Tensor dx, Tensor dscale, Tensor dshift, Tensor grad,
                         Tensor x, Tensor mean, Tensor rstd, OptionalTensor weight,
                         OptionalTensor bias, OptionalTensor scale, OptionalTensor shift) {
  Backward(target, dx, grad, x, mean, rstd, {weight, bias, {}, {}}, {scale, shift, dscale, dshift});
}
ASCEND_OPERATOR(_layer_norm_modulation_grad, ModulationGradients);

void Gradients(Target& target, Tensor dx, Tensor dweight, Tensor dbias, Tensor dscale,
               Tensor dshift, Tensor grad, Tensor x, Tensor mean, Tensor rstd,
               OptionalTensor weight, OptionalTensor bias, OptionalTensor scale,
               OptionalTensor shift) {
  Backward(target, dx, grad, x, mean, rstd, {weight, bias, dweight, dbias},
           {scale, shift, dscale, dshift});
}
ASCEND_OPERATOR(_layer_norm_grad, Gradients);

}  // namespace
}  // namespace ascend_kernels::ops
