// Each operator tiles its call and launches an Ascend C kernel on `device`. The caller has checked
// the arguments and allocated the outputs, which are not empty. See op_host/errors.h for refusals.
#pragma once

#include <optional>

#include "csrc/ops/device.h"

namespace ascend_kernels::ops {

using Tensor = const TensorView&;

void Geglu(Device& device, Tensor out, Tensor x, size_t dim, bool tanh, bool activate_left);
void GegluGrad(Device& device, Tensor dx, Tensor grad, Tensor x,
               const std::optional<TensorView>& gelu, size_t dim, bool tanh, bool activate_left);
void GeluMul(Device& device, Tensor out, Tensor gate, Tensor up, bool tanh);
void GeluMulGrad(Device& device, Tensor dgate, Tensor dup, Tensor grad, Tensor gate, Tensor up,
                 bool tanh);

void Erf(Device& device, Tensor out, Tensor x);
void ErfGrad(Device& device, Tensor dx, Tensor grad, Tensor x);

void AddRelu(Device& device, Tensor out, Tensor x, Tensor y);
void AddReluGrad(Device& device, Tensor dx, Tensor grad, Tensor result);

void Rotary(Device& device, Tensor out, Tensor x, Tensor cos, Tensor sin, bool interleave,
            bool transpose);
void RotaryTableGrad(Device& device, Tensor dcos, Tensor dsin, Tensor grad, Tensor x,
                     bool interleave);

void Exponential(Device& device, Tensor out, double lambd, uint64_t seed, uint64_t offset,
                 int64_t grid_threads);

}  // namespace ascend_kernels::ops
