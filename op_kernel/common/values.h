// What an elementwise formula is. The same source serves every Ascend chip. The CPU compiles it
// too, unless csrc/cpu/simd overrides it, as it does for most formulas.
//
// It is a `template <DType kType, uint32_t kVariant> struct` that derives from AnyFormula, with a
// `static ASCEND_FORMULA void Apply(Values&, lanes::Extent&)`. That may overwrite its inputs, and
// must allow for output i being the same buffer as input i.
#pragma once

#include <type_traits>

#include "op_kernel/common/elementwise_tiling.h"
#include "op_kernel/common/lanes.h"

namespace ascend_kernels {

struct Values {
  lanes::Floats out0, out1;
  lanes::Floats in0, in1, in2, in3;
  lanes::Floats temp0, temp1, temp2;
  lanes::Marks marks0, marks1;
  float options[kMaxFormulaOptions];
};

// Bits of kOddInputs and kOddTemps.
constexpr uint32_t kIn0 = 1, kIn1 = 2, kIn2 = 4, kIn3 = 8;
constexpr uint32_t kTemp0 = 1, kTemp1 = 2, kTemp2 = 4;

// The defaults of FormulaShape's fields. A formula always states kInputs and kPasses.
struct AnyFormula {
  static constexpr uint32_t kOutputs = 1, kTemps = 0, kMarks = 0, kOddInputs = 0, kOddTemps = 0;
  static constexpr bool kUsesReciprocal = false;
  static constexpr uint32_t kOptions = 0;
  // Whether the CPU gets a second loop, for calls in which the first two inputs are the even and
  // the odd elements of one tensor, and so are the outputs if there are two.
  static constexpr bool kOftenInterleaved = false;
};

template <typename F>
constexpr FormulaShape kShapeOf = {F::kOutputs,   F::kInputs,   F::kTemps,          F::kMarks,
                                   F::kOddInputs, F::kOddTemps, F::kUsesReciprocal, F::kPasses};

}  // namespace ascend_kernels
