// SwiGLU and its gradient. SiLU(x) = x * s, with s = 1 / (1 + odds) and odds = exp(-x).
#pragma once

#include "op_kernel/common/gated.h"

namespace ascend_kernels {

// From here on the odds are 0 or infinite in float32. Stopping keeps inf * 0 and inf / inf out.
constexpr float kSiluFlat = 128.0f;

// out <- gate, up
template <DType kType, uint32_t kVariant>
struct SiluMul : AnyFormula {
  static constexpr uint32_t kInputs = 2, kTemps = 1, kOddTemps = kTemp0, kPasses = 10;

  static ASCEND_FORMULA void Apply(Values& v, lanes::Extent& n) {
    lanes::Floats &gate = v.in0, &up = v.in1, &work = v.temp0;
    lanes::Muls(work, gate, -1.0f, n);
    lanes::Together(n);
    lanes::Maxs(gate, gate, -kSiluFlat, n);
    lanes::Exp(work, work, n);
    lanes::Adds(work, work, 1.0f, n);
    DivideGate(work, gate, n);
    lanes::Mul(v.out0, work, up, n);
  }
};

// dgate, dup <- gate, up, grad. SiLU' = s (1 + x (1 - s)).
template <DType kType, uint32_t kVariant>
struct SiluMulGrad : AnyFormula {
  static constexpr uint32_t kOutputs = 2, kInputs = 3, kTemps = 2;
  static constexpr uint32_t kOddInputs = kIn2, kOddTemps = kTemp0;
  static constexpr uint32_t kPasses = 18 + kGuardPasses<kType>;
  static constexpr bool kUsesReciprocal = true;

  static ASCEND_FORMULA void Apply(Values& v, lanes::Extent& n) {
    lanes::Floats &gate = v.in0, &s = v.temp0, &slope = v.temp1;
    lanes::Maxs(gate, gate, -kSiluFlat, n);
    lanes::Together(n);
    lanes::Mins(slope, gate, kSiluFlat, n);
    lanes::Muls(s, gate, -1.0f, n);
    lanes::Exp(s, s, n);
    // 1 - s would cancel, so it is odds * s. Where x * odds overflows, s is as good as 0.
    lanes::Mul(slope, slope, s, n);
    lanes::Together(n);
    lanes::Maxs(slope, slope, -kLargestFloat, n);
    lanes::Adds(s, s, 1.0f, n);
    lanes::Reciprocal(s, s, n);
    lanes::Together(n);
    lanes::Mul(slope, slope, s, n);
    lanes::Mul(gate, gate, s, n);
    lanes::Adds(slope, slope, 1.0f, n);
    lanes::Mul(slope, slope, s, n);
    GatedGradients<kType>(v, gate, slope, s, n);
  }
};

}  // namespace ascend_kernels
