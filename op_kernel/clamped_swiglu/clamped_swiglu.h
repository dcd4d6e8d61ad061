// Clamped SwiGLU and its gradient: g * s * (u + offset), where g = min(gate, limit), u is up
// clamped to the limit on both sides, s = 1 / (1 + odds) and odds = exp(-alpha * g).
#pragma once

#include "op_kernel/swiglu/swiglu.h"

namespace ascend_kernels {

// The host works out every constant, since a register loop has no scalar arithmetic.
struct AnyClampedFormula : AnyFormula {
  enum Option : uint32_t {
    kLimit,
    kMinusLimit,
    kMinusAlpha,
    kLeastGate,  // -kSiluFlat / alpha
    kOffset,
    kOffsetRest,  // What float32 drops from the offset. It counts where u + offset cancels.
  };
  static constexpr uint32_t kOptions = kOffsetRest + 1;
  static constexpr bool kOftenInterleaved = true;
};

// out <- gate, up
template <DType kType, uint32_t kVariant>
struct ClampedSiluMul : AnyClampedFormula {
  static constexpr uint32_t kInputs = 2, kTemps = 1, kOddTemps = kTemp0, kPasses = 14;

  static ASCEND_FORMULA void Apply(Values& v, lanes::Extent& n) {
    lanes::Floats &gate = v.in0, &up = v.in1, &work = v.temp0;
    lanes::Together(n);
    lanes::Mins(gate, gate, v.options[kLimit], n);
    lanes::Mins(up, up, v.options[kLimit], n);
    lanes::Together(n);
    lanes::Muls(work, gate, v.options[kMinusAlpha], n);
    lanes::Maxs(up, up, v.options[kMinusLimit], n);
    lanes::Together(n);
    lanes::Exp(work, work, n);
    lanes::Together(n);
    lanes::Maxs(gate, gate, v.options[kLeastGate], n);
    lanes::Offset(up, v.options[kOffset], n);
    lanes::Together(n);
    lanes::Adds(work, work, 1.0f, n);
    lanes::Offset(up, v.options[kOffsetRest], n);
    DivideGate(work, gate, n);
    lanes::Mul(v.out0, work, up, n);
  }
};

// dgate, dup <- gate, up, grad. As in torch.clamp, a gradient passes at the limit, and is 0 beyond
// it or at a NaN, whatever the other inputs are. With z = alpha * g, the slope is s + z (1 - s) s.
template <DType kType, uint32_t kVariant>
struct ClampedSiluMulGrad : AnyClampedFormula {
  static constexpr uint32_t kOutputs = 2, kInputs = 3, kTemps = 2, kMarks = 2;
  static constexpr uint32_t kOddInputs = kIn2, kOddTemps = kTemp0;
  static constexpr uint32_t kPasses = 27 + kGuardPasses<kType>;
  static constexpr bool kUsesReciprocal = true;

  static ASCEND_FORMULA void Apply(Values& v, lanes::Extent& n) {
    lanes::Floats &gate = v.in0, &up = v.in1, &s = v.temp0, &slope = v.temp1;
    lanes::Marks &gate_passes = v.marks0, &up_passes = v.marks1;
    // The steps on up go beside those on the gate, and share their barriers.
    lanes::Together(n);
    lanes::MarkAtMost(gate_passes, gate, v.options[kLimit], n);
    lanes::Abs(slope, up, n);
    lanes::Together(n);
    lanes::Mins(gate, gate, v.options[kLimit], n);
    lanes::Together(n);
    lanes::MarkAtMost(up_passes, slope, v.options[kLimit], n);
    lanes::Mins(up, up, v.options[kLimit], n);
    lanes::Together(n);
    lanes::Muls(s, gate, v.options[kMinusAlpha], n);
    lanes::Maxs(up, up, v.options[kMinusLimit], n);
    lanes::Together(n);
    lanes::Maxs(slope, s, -kSiluFlat, n);
    lanes::Offset(up, v.options[kOffset], n);
    lanes::Together(n);
    lanes::Exp(s, s, n);
    lanes::Together(n);
    lanes::Maxs(gate, gate, v.options[kLeastGate], n);
    lanes::Offset(up, v.options[kOffsetRest], n);
    // 1 - s would cancel, so it is odds * s. Where z * odds overflows, s is as good as 0.
    lanes::Mul(slope, slope, s, n);
    lanes::Together(n);
    lanes::Mins(slope, slope, kLargestFloat, n);
    lanes::Adds(s, s, 1.0f, n);
    lanes::Reciprocal(s, s, n);
    lanes::Together(n);
    lanes::Mul(slope, slope, s, n);
    lanes::Mul(gate, gate, s, n);
    lanes::Mul(slope, slope, s, n);
    lanes::Sub(slope, s, slope, n);
    GatedGradients<kType>(v, gate, slope, s, n);
    lanes::ZeroUnmarked(v.out0, gate_passes, n);
    lanes::ZeroUnmarked(v.out1, up_passes, n);
  }
};

}  // namespace ascend_kernels
