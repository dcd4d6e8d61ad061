// max(x + y, 0) and its gradient.
#pragma once

#include "csrc/cpu/simd/native.h"

namespace ascend_kernels::cpu {
namespace {

// out <- x, y
struct AddReluOp {
  static constexpr int kOutputs = 1, kInputs = 2;
  static ASCEND_INLINE void Apply(Floats* out, const Floats* in) {
    out[0] = AtLeast(in[0] + in[1], 0.0f);
  }
};

// dx <- grad, result
struct AddReluGradOp {
  static constexpr int kOutputs = 1, kInputs = 2;
  static ASCEND_INLINE void Apply(Floats* out, const Floats* in) {
    out[0] = in[1] <= 0.0f ? Floats{} : in[0];
  }
};

}  // namespace
}  // namespace ascend_kernels::cpu
