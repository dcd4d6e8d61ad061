// Instantiates every kernel. The build compiles this once for each instruction set, and names the
// resulting table in ASCEND_CPU_KERNELS.
#include "csrc/cpu/simd/add_relu.h"
#include "csrc/cpu/simd/erf.h"
#include "csrc/cpu/simd/exponential.h"
#include "csrc/cpu/simd/geglu.h"
#include "csrc/cpu/simd/map.h"
#include "csrc/cpu/simd/rotary.h"

namespace ascend_kernels::cpu {
namespace {

struct IdentityOp {
  static constexpr int kOutputs = 1, kInputs = 1;
  static ASCEND_INLINE void Apply(Floats* out, const Floats* in) { out[0] = in[0]; }
};

template <typename T, bool kTanh>
constexpr void AddGeglu(Kernels& kernels) {
  constexpr bool kFine = T::kBytes == 4;
  kernels.gelu_mul[kTanh] = Map<GeluMulOp<kTanh, kFine>, T, Work::kHeavy>::kKernel;
  kernels.gelu_mul_grad[kTanh][false] =
      Map<GeluMulGradOp<kTanh, kFine, false>, T, Work::kHeavy>::kKernel;
  kernels.gelu_mul_grad[kTanh][true] =
      Map<GeluMulGradOp<kTanh, kFine, true>, T, Work::kHeavy>::kKernel;
}

template <typename T, bool kInterleave>
constexpr void AddRotary(Kernels& kernels) {
  using Mixed = typename T::Ordered;
  constexpr bool kNarrow = T::kBytes < 4;  // Float32 needs no second set of kernels.
  constexpr unsigned kTables = !kNarrow ? 0 : kInterleave ? 0b1100 : 0b11110000;
  constexpr unsigned kSums = kInterleave ? 0b1111 : 0b11111111;
  auto& same = kernels.rotary[false][kInterleave];
  auto& mixed = kernels.rotary[true][kInterleave];
  same[false] = Map<RotaryOp<false>, T, Work::kLight, 0, kInterleave>::kKernel;
  same[true] = Map<RotaryOp<true>, T, Work::kLight, 0, kInterleave>::kKernel;
  mixed[false] = Map<RotaryOp<false>, Mixed, Work::kLight, kTables, kInterleave>::kKernel;
  mixed[true] = Map<RotaryOp<true>, Mixed, Work::kLight, kTables, kInterleave>::kKernel;
  kernels.rotary_table_sums[kInterleave] =
      Map<RotaryTableSumsOp, Mixed, Work::kLight, kSums, kInterleave>::kKernel;
}

template <typename T>
constexpr Kernels MakeKernels() {
  constexpr bool kFine = T::kBytes == 4;
  Kernels kernels{};
  AddGeglu<T, false>(kernels);
  AddGeglu<T, true>(kernels);
  kernels.erf = Map<ErfOp<kFine>, T, Work::kHeavy>::kKernel;
  kernels.erf_grad = Map<ErfGradOp<kFine>, T, Work::kHeavy>::kKernel;
  kernels.add_relu = Map<AddReluOp, T, Work::kLight>::kKernel;
  kernels.add_relu_grad = Map<AddReluGradOp, T, Work::kLight>::kKernel;
  AddRotary<T, false>(kernels);
  AddRotary<T, true>(kernels);
  kernels.narrow = Map<IdentityOp, typename T::Ordered, Work::kLight, 0b10>::kKernel;
  kernels.exponential = DrawExponential<typename T::Ordered>;
  return kernels;
}

}  // namespace

// A constant, so that none of this file's code runs when the library loads.
constexpr Kernels ASCEND_CPU_KERNELS[3] = {MakeKernels<Float32>(), MakeKernels<Float16>(),
                                           MakeKernels<BFloat16>()};

}  // namespace ascend_kernels::cpu
