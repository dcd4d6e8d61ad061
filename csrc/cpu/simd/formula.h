// Compiles an Ascend C formula's own source for the CPU, or a tuned override of it.
#pragma once

#include "csrc/cpu/simd/map.h"
#include "csrc/cpu/simd/map_pairs.h"
#include "csrc/cpu/simd/table.h"
#include "op_kernel/common/values.h"

#define ASCEND_CPU_FORMULA(Formula, variant) \
  ASCEND_CPU_OVERRIDE(Formula, variant, Shared<Formula>::Op)

// `Op<kType, kVariant>::Apply(Floats* out, const Floats* in)` has the formula's operands in order.
// For a formula with options, Op is made from those.
#define ASCEND_CPU_OVERRIDE(Formula, variant, Op) \
  ASCEND_CPU_TABLE(Maker<ASCEND_LIST(Formula, variant, Op)>::Make, FormulaKernel<Formula, variant>)
#define ASCEND_LIST(...) __VA_ARGS__

namespace ascend_kernels::cpu {
namespace {

template <template <DType, uint32_t> class Formula>
struct Shared {
  template <DType kType, uint32_t kVariant>
  struct Op {
    static ASCEND_INLINE void Apply(Floats* out, const Floats* in) {
      using Chosen = Formula<kType, kVariant>;
      static_assert(Chosen::kOptions == 0, "a formula with options needs an override");
      Values v{};
      v.in0 = in[0];
      if constexpr (Chosen::kInputs > 1) v.in1 = in[1];
      if constexpr (Chosen::kInputs > 2) v.in2 = in[2];
      if constexpr (Chosen::kInputs > 3) v.in3 = in[3];
      lanes::Extent extent;
      Chosen::Apply(v, extent);
      out[0] = v.out0;
      if constexpr (Chosen::kOutputs > 1) out[1] = v.out1;
    }
  };
};

template <template <DType, uint32_t> class Formula, uint32_t kVariant,
          template <DType, uint32_t> class Op>
struct Maker {
  template <DType kType>
  struct Counted : Op<kType, kVariant> {
    using Base = Op<kType, kVariant>;
    using Base::Base;
    static constexpr int kOutputs = Formula<kType, kVariant>::kOutputs;
    static constexpr int kInputs = Formula<kType, kVariant>::kInputs;
  };

  template <typename T>
  static constexpr Kernel Make() {
    constexpr uint32_t kFewPasses = 8;
    constexpr bool kHeavy = Formula<T::kType, kVariant>::kPasses > kFewPasses;
    constexpr Work kWork = kHeavy ? Work::kHeavy : Work::kLight;
    Kernel kernel = Map<Counted<T::kType>, T, kWork>::kKernel;
    if constexpr (Formula<T::kType, kVariant>::kOftenInterleaved) {
      kernel.run_pairs = MapPairs<Counted<T::kType>, T, kWork>::Run;
    }
    return kernel;
  }
};

}  // namespace
}  // namespace ascend_kernels::cpu
