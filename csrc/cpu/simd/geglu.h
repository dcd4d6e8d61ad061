// GELU(gate) * up and its gradients.
#pragma once

#include "csrc/cpu/simd/elementary.h"

namespace ascend_kernels::cpu {
namespace {

// In both forms GELU(x) = max(x, 0) - |x| 2^P(|x|) for a fitted polynomial P, which needs no
// division and has no cancellation. The slope is the derivative of that same expression.
template <bool kTanh, bool kFine>
class Gelu {
 public:
  ASCEND_INLINE explicit Gelu(Floats x) : x_(x), magnitude_(AtMost(Abs(x), kGeluLimit)) {
    const Floats tail = Exp2<kFine>(Polynomial(magnitude_, Fit()));
    tail_ = magnitude_ < kGeluLimit ? tail : Floats{};
  }

  ASCEND_INLINE Floats Value() const { return MulAdd(-magnitude_, tail_, AtLeast(x_, 0.0f)); }

  ASCEND_INLINE Floats Slope() const {
    const Floats left = tail_ * MulAdd(magnitude_, Derivative(magnitude_, Fit(), kLn2), Splat(1));
    return Ints(x_) < 0 ? left : 1.0f - left;
  }

 private:
  static constexpr const auto& Fit() {
    if constexpr (kTanh && kFine) return kGeluTanhFine;
    if constexpr (kTanh && !kFine) return kGeluTanhCoarse;
    if constexpr (!kTanh && kFine) return kGeluErfFine;
    if constexpr (!kTanh && !kFine) return kGeluErfCoarse;
  }

  Floats x_, magnitude_, tail_;
};

// out <- gate, up
template <bool kTanh, bool kFine>
struct GeluMulOp {
  static constexpr int kOutputs = 1, kInputs = 2;
  static ASCEND_INLINE void Apply(Floats* out, const Floats* in) {
    out[0] = Gelu<kTanh, kFine>(in[0]).Value() * in[1];
  }
};

// dgate, dup <- grad, gate, up and, if kGiven, GELU(gate)
template <bool kTanh, bool kFine, bool kGiven>
struct GeluMulGradOp {
  static constexpr int kOutputs = 2, kInputs = 3 + kGiven;
  static ASCEND_INLINE void Apply(Floats* out, const Floats* in) {
    const Gelu<kTanh, kFine> gelu(in[1]);
    // The slope comes first, as grad * up can overflow where the slope is 0.
    out[0] = gelu.Slope() * in[2] * in[0];
    out[1] = (kGiven ? in[kInputs - 1] : gelu.Value()) * in[0];
  }
};

}  // namespace
}  // namespace ascend_kernels::cpu
