#include "csrc/ops/launch.h"
#include "csrc/ops/operators.h"
#include "op_kernel/erf_tiling.h"

namespace ascend_kernels::ops {

void Erf(Device& device, Tensor out, Tensor x) {
  const bool rational = x.dtype == DType::kFloat32;
  LaunchElementwise(device, "erf", rational ? kErfRationalShape : kErfPolynomialShape, {out}, {x});
}

void ErfGrad(Device& device, Tensor dx, Tensor grad, Tensor x) {
  LaunchElementwise(device, "erf_grad", kErfGradShape, {dx}, {x, grad});
}

}  // namespace ascend_kernels::ops
