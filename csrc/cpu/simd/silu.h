// x * sigmoid(alpha * x) and its slope, for alpha above 0. SiLU itself has an alpha of 1.
#pragma once

#include "csrc/cpu/simd/elementary.h"
#include "op_kernel/common/dtype.h"

namespace ascend_kernels::cpu {
namespace {

// It is max(x, 0) - |x| sigmoid(-alpha |x|). That exponential cannot overflow, so a short one
// serves.
template <DType kType>
class Silu {
 public:
  ASCEND_INLINE explicit Silu(Floats x, float alpha = 1.0f) : x_(x), alpha_(alpha) {
    const float reach = 86.0f / alpha;  // The odds are still a normal number.
    magnitude_ = AtMost(Abs(x), reach);
    const Floats odds = Exp2<kType == DType::kFloat32>(magnitude_ * (alpha * -kLog2E));
    const Floats tail = odds / (odds + 1.0f);
    tail_ = magnitude_ < reach ? tail : Floats{};
  }

  ASCEND_INLINE Floats Value() const { return MulAdd(-magnitude_, tail_, AtLeast(x_, 0.0f)); }

  ASCEND_INLINE Floats Slope() const {
    const Floats scaled = magnitude_ * alpha_;
    const Floats left = tail_ * MulAdd(scaled, tail_, 1.0f - scaled);
    return Ints(x_) < 0 ? left : 1.0f - left;
  }

 private:
  Floats x_, magnitude_, tail_;
  float alpha_;
};

}  // namespace
}  // namespace ascend_kernels::cpu
