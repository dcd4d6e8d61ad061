// SiLU(gate) * up and its gradients.
#include "op_kernel/swiglu/swiglu.h"

#include "csrc/cpu/simd/formula.h"

namespace ascend_kernels::cpu {
namespace {

// SiLU(x) = max(x, 0) - |x| sigmoid(-|x|). That exponential cannot overflow, so a short one serves.
template <DType kType>
class Silu {
 public:
  ASCEND_INLINE explicit Silu(Floats x) : x_(x), magnitude_(AtMost(Abs(x), kLimit)) {
    const Floats odds = Exp2<kType == DType::kFloat32>(magnitude_ * -kLog2E);
    const Floats tail = odds / (odds + 1.0f);
    tail_ = magnitude_ < kLimit ? tail : Floats{};
  }

  ASCEND_INLINE Floats Value() const { return MulAdd(-magnitude_, tail_, AtLeast(x_, 0.0f)); }

  ASCEND_INLINE Floats Slope() const {
    const Floats left = tail_ * MulAdd(magnitude_, tail_, 1.0f - magnitude_);
    return Ints(x_) < 0 ? left : 1.0f - left;
  }

 private:
  static constexpr float kLimit = 86.0f;  // The odds are still a normal number.
  Floats x_, magnitude_, tail_;
};

template <DType kType, uint32_t>
struct SiluMulOp {
  static ASCEND_INLINE void Apply(Floats* out, const Floats* in) {
    out[0] = Silu<kType>(in[0]).Value() * in[1];
  }
};

template <DType kType, uint32_t>
struct SiluMulGradOp {
  static ASCEND_INLINE void Apply(Floats* out, const Floats* in) {
    const Silu<kType> silu(in[0]);
    out[0] = GateGradient<kType != DType::kFloat16>(silu.Slope(), in[1], in[2]);
    out[1] = silu.Value() * in[2];
  }
};

}  // namespace

ASCEND_CPU_OVERRIDE(SiluMul, 0, SiluMulOp)
ASCEND_CPU_OVERRIDE(SiluMulGrad, 0, SiluMulGradOp)

}  // namespace ascend_kernels::cpu
