// Clamped SwiGLU and its gradients.
#include "op_kernel/clamped_swiglu/clamped_swiglu.h"

#include "csrc/cpu/simd/formula.h"
#include "csrc/cpu/simd/silu.h"

namespace ascend_kernels::cpu {
namespace {

// The two factors of the result.
template <DType kType>
class Factors {
 public:
  ASCEND_INLINE explicit Factors(const float* options)
      : limit_(options[AnyClampedFormula::kLimit]),
        alpha_(-options[AnyClampedFormula::kMinusAlpha]),
        offset_(options[AnyClampedFormula::kOffset]),
        offset_rest_(options[AnyClampedFormula::kOffsetRest]) {}

 protected:
  ASCEND_INLINE Silu<kType> Activation(Floats gate) const {
    return Silu<kType>(AtMost(gate, limit_), alpha_);
  }

  ASCEND_INLINE Floats Multiplier(Floats up) const {
    return AtLeast(AtMost(up, limit_), -limit_) + offset_ + offset_rest_;
  }

  // `gradient` where x is at most the limit, and 0 elsewhere.
  ASCEND_INLINE Floats Passed(Floats gradient, Floats x) const {
    return x <= limit_ ? gradient : Floats{};
  }

 private:
  float limit_, alpha_, offset_, offset_rest_;
};

// out <- gate, up
template <DType kType, uint32_t>
struct ClampedSiluMulOp : Factors<kType> {
  using Factors<kType>::Factors;

  ASCEND_INLINE void Apply(Floats* out, const Floats* in) const {
    out[0] = this->Activation(in[0]).Value() * this->Multiplier(in[1]);
  }
};

// dgate, dup <- gate, up, grad
template <DType kType, uint32_t>
struct ClampedSiluMulGradOp : Factors<kType> {
  using Factors<kType>::Factors;

  ASCEND_INLINE void Apply(Floats* out, const Floats* in) const {
    const Floats gate = in[0], up = in[1], grad = in[2];
    const Silu<kType> silu = this->Activation(gate);
    constexpr bool kGuards = kType != DType::kFloat16;
    out[0] = this->Passed(GateGradient<kGuards>(silu.Slope(), this->Multiplier(up), grad), gate);
    out[1] = this->Passed(silu.Value() * grad, Abs(up));
  }
};

}  // namespace

ASCEND_CPU_OVERRIDE(ClampedSiluMul, 0, ClampedSiluMulOp)
ASCEND_CPU_OVERRIDE(ClampedSiluMulGrad, 0, ClampedSiluMulGradOp)

}  // namespace ascend_kernels::cpu
