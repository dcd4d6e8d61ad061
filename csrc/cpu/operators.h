// The fused CPU operators. Callers have validated the arguments and allocated the outputs, which
// are not empty. Any rank and strides will do. Results do not depend on layout or on `threads`.
#pragma once

#include <cstddef>
#include <optional>

#include "op_host/tensor_view.h"

namespace ascend_kernels::cpu {

using Tensor = const TensorView&;

void GeluMul(Tensor out, Tensor gate, Tensor up, bool tanh, int threads);
void GeluMulGrad(Tensor dgate, Tensor dup, Tensor grad, Tensor gate, Tensor up, bool tanh,
                 int threads);
void Geglu(Tensor out, Tensor x, size_t dim, bool tanh, bool activate_left, int threads);
void GegluGrad(Tensor dx, Tensor grad, Tensor x, const std::optional<TensorView>& gelu, size_t dim,
               bool tanh, bool activate_left, int threads);

void Erf(Tensor out, Tensor x, int threads);
void ErfGrad(Tensor dx, Tensor grad, Tensor x, int threads);

// x and y broadcast to out, which may be either of them.
void AddRelu(Tensor out, Tensor x, Tensor y, int threads);
void AddReluGrad(Tensor dx, Tensor grad, Tensor result, int threads);

// Channels past the tables' width are copied. With `transpose`, x is a gradient and out is dx.
void Rotary(Tensor out, Tensor x, Tensor cos, Tensor sin, bool interleave, bool transpose,
            int threads);
void RotaryTableGrad(Tensor dcos, Tensor dsin, Tensor grad, Tensor x, bool interleave, int threads);

// Fills out, in row-major order, as one CUDA launch of `grid_threads` threads would.
void Exponential(Tensor out, double lambd, uint64_t seed, uint64_t offset, int64_t grid_threads,
                 int threads);

}  // namespace ascend_kernels::cpu
