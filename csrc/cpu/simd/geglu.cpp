// GELU(gate) * up and its gradients.
#include "op_kernel/geglu/geglu.h"

#include "csrc/cpu/simd/formula.h"

namespace ascend_kernels::cpu {
namespace {

// In both forms GELU(x) = max(x, 0) - |x| 2^P(|x|) for a fitted polynomial P, which needs no
// division and has no cancellation. The slope is the derivative of that same expression.
template <DType kType, uint32_t kVariant>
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
  static constexpr bool kTanh = (kVariant & kGeluTanh) != 0;
  static constexpr bool kFine = kType == DType::kFloat32;

  static constexpr const auto& Fit() {
    if constexpr (kTanh && kFine) return kGeluTanhFine;
    if constexpr (kTanh && !kFine) return kGeluTanhCoarse;
    if constexpr (!kTanh && kFine) return kGeluErfFine;
    if constexpr (!kTanh && !kFine) return kGeluErfCoarse;
  }

  Floats x_, magnitude_, tail_;
};

// out <- gate, up
template <DType kType, uint32_t kVariant>
struct GeluMulOp {
  static ASCEND_INLINE void Apply(Floats* out, const Floats* in) {
    out[0] = Gelu<kType, kVariant>(in[0]).Value() * in[1];
  }
};

// dgate, dup <- gate, up, grad and, with kGeluGiven, GELU(gate)
template <DType kType, uint32_t kVariant>
struct GeluMulGradOp {
  static ASCEND_INLINE void Apply(Floats* out, const Floats* in) {
    const Gelu<kType, kVariant> gelu(in[0]);
    out[0] = GateGradient<kType != DType::kFloat16>(gelu.Slope(), in[1], in[2]);
    out[1] = ((kVariant & kGeluGiven) != 0 ? in[3] : gelu.Value()) * in[2];
  }
};

}  // namespace

ASCEND_CPU_OVERRIDE(GeluMul, 0, GeluMulOp)
ASCEND_CPU_OVERRIDE(GeluMul, kGeluTanh, GeluMulOp)
ASCEND_CPU_OVERRIDE(GeluMulGrad, 0, GeluMulGradOp)
ASCEND_CPU_OVERRIDE(GeluMulGrad, kGeluTanh, GeluMulGradOp)
ASCEND_CPU_OVERRIDE(GeluMulGrad, kGeluGiven, GeluMulGradOp)
ASCEND_CPU_OVERRIDE(GeluMulGrad, kGeluGiven | kGeluTanh, GeluMulGradOp)

}  // namespace ascend_kernels::cpu
