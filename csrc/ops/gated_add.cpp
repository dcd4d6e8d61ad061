#include "op_kernel/gated_add/gated_add.h"

#include "csrc/ops/rows.h"

namespace ascend_kernels::ops {
namespace {

void Forward(Target& target, Tensor sum, Tensor x, Tensor y, Tensor gate) {
  rows::Call call;
  if (y.dtype == x.dtype) {
    call.elements = {x, sum, y}, call.columns = {gate};
    return RunRows<GatedAdd<false>>(target, "gated_add", call);
  }
  call.elements = {x, sum}, call.columns = {gate, y};
  RunRows<GatedAdd<true>>(target, "gated_add", call);
}
ASCEND_OPERATOR(gated_add, Forward);

// dy needs the gate, and dgate needs y.
void Backward(Target& target, rows::Argument dy, rows::Argument dgate, Tensor grad,
              rows::Argument y, rows::Argument gate) {
  rows::Call call;
  if (!dy || dy->dtype != grad.dtype) {
    call.elements = {grad}, call.columns = {gate, dgate, y, dy};
    return RunRows<GatedAddGrad<kAnyGradients>>(target, "gated_add_grad", call);
  }
  call.elements = {grad, dy, y}, call.columns = {gate, dgate};
  if (dgate) return RunRows<GatedAddGrad<kDyAndDgate>>(target, "gated_add_grad", call);
  RunRows<GatedAddGrad<kOnlyDy>>(target, "gated_add_grad", call);
}

void YGradient(Target& target, Tensor dy, Tensor grad, Tensor gate, const std::string& /*dtype*/) {
  Backward(target, dy, {}, grad, {}, gate);
}
ASCEND_OPERATOR(_gated_add_y_grad, YGradient);

void GateGradient(Target& target, Tensor dgate, Tensor grad, Tensor y, Tensor /*gate*/) {
  Backward(target, {}, dgate, grad, y, {});
}
ASCEND_OPERATOR(_gated_add_gate_grad, GateGradient);

void Gradients(Target& target, Tensor dy, Tensor dgate, Tensor grad, Tensor y, Tensor gate) {
  Backward(target, dy, dgate, grad, y, gate);
}
ASCEND_OPERATOR(_gated_add_grad, Gradients);

}  // namespace
}  // namespace ascend_kernels::ops
