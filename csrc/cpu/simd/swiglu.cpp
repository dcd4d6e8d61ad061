// SiLU(gate) * up and its gradients.
#include "op_kernel/swiglu/swiglu.h"

#include "csrc/cpu/simd/formula.h"
#include "csrc/cpu/simd/silu.h"

namespace ascend_kernels::cpu {
namespace {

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
