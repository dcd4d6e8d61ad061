// Rotary embedding of pairs of channels. Every tensor is two arguments, one for each of a pair.
#pragma once

#include "csrc/cpu/simd/native.h"

namespace ascend_kernels::cpu {
namespace {

// out <- x, cos, sin
template <bool kTranspose>
struct RotaryOp {
  static constexpr int kOutputs = 2, kInputs = 6;
  static ASCEND_INLINE void Apply(Floats* out, const Floats* in) {
    const Floats *x = in, *cos = in + 2, *sin = in + 4;
    if constexpr (kTranspose) {
      out[0] = MulAdd(x[0], cos[0], x[1] * sin[1]);
      out[1] = MulAdd(x[1], cos[1], -(x[0] * sin[0]));
    } else {
      out[0] = MulAdd(x[0], cos[0], -(x[1] * sin[0]));
      out[1] = MulAdd(x[1], cos[1], x[0] * sin[1]);
    }
  }
};

// Adds one term to the tables' gradients: dcos, dsin <- dcos, dsin, grad, x
struct RotaryTableSumsOp {
  static constexpr int kOutputs = 4, kInputs = 8;
  static ASCEND_INLINE void Apply(Floats* out, const Floats* in) {
    const Floats *grad = in + 4, *x = in + 6;
    out[0] = MulAdd(grad[0], x[0], in[0]);
    out[1] = MulAdd(grad[1], x[1], in[1]);
    out[2] = MulAdd(-grad[0], x[1], in[2]);
    out[3] = MulAdd(grad[1], x[0], in[3]);
  }
};

}  // namespace
}  // namespace ascend_kernels::cpu
