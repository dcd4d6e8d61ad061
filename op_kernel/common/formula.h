// Applies an elementwise formula to a tile in UB, widening to float32 and rounding once.
#pragma once

#include "op_kernel/common/values.h"

namespace ascend_kernels {

// A tile's operands in their own type. Those that a formula lacks are not touched.
template <typename T>
struct TileOperands {
  Local<T> outputs[kMaxOutputs];
  Local<T> inputs[kMaxInputs];
};

#if ASCEND_IS_950

template <typename Formula, typename T>
__simd_vf__ inline void FormulaLoop(__ubuf__ T* out0, __ubuf__ T* out1, __ubuf__ T* in0,
                                    __ubuf__ T* in1, __ubuf__ T* in2, __ubuf__ T* in3,
                                    uint16_t repeats, float o0, float o1, float o2, float o3,
                                    float o4, float o5) {
  constexpr uint32_t kInputs = Formula::kInputs;
  constexpr uint32_t kOutputs = Formula::kOutputs;
  Values v;
  if constexpr (Formula::kOptions > 0) {
    v.options[0] = o0, v.options[1] = o1, v.options[2] = o2;
    v.options[3] = o3, v.options[4] = o4, v.options[5] = o5;
  }
  lanes::Extent all = lanes::reg::CreateMask<float, lanes::reg::MaskPattern::ALL>();
  for (uint16_t i = 0; i < repeats; ++i) {
    lanes::LoadFloats(v.in0, in0 + i * kLanes, all);
    if constexpr (kInputs > 1) lanes::LoadFloats(v.in1, in1 + i * kLanes, all);
    if constexpr (kInputs > 2) lanes::LoadFloats(v.in2, in2 + i * kLanes, all);
    if constexpr (kInputs > 3) lanes::LoadFloats(v.in3, in3 + i * kLanes, all);
    Formula::Apply(v, all);
    lanes::StoreFloats(out0 + i * kLanes, v.out0, all);
    if constexpr (kOutputs > 1) lanes::StoreFloats(out1 + i * kLanes, v.out1, all);
  }
}

template <typename Formula>
__aicore__ inline void PrepareFormula(Ub&, const ElementwiseBuffers&) {}

template <typename Formula, typename T>
__aicore__ inline void ApplyFormula(const TileOperands<T>& tile, uint32_t count, Ub&,
                                    const ElementwiseTiling& tiling) {
  constexpr uint32_t kInputs = Formula::kInputs;
  constexpr uint32_t kOutputs = Formula::kOutputs;
  using lanes::AddressOf;
  const float* options = tiling.options.values;
  asc_vf_call<FormulaLoop<Formula, T>>(
      AddressOf(tile.outputs[0]), AddressOf(tile.outputs[1 % kOutputs]), AddressOf(tile.inputs[0]),
      AddressOf(tile.inputs[1 % kInputs]), AddressOf(tile.inputs[2 % kInputs]),
      AddressOf(tile.inputs[3 % kInputs]), static_cast<uint16_t>(StepsToCover(count, kLanes)),
      options[0], options[1], options[2], options[3], options[4], options[5]);
}

#else

template <typename Formula>
__aicore__ inline void PrepareFormula(Ub& ub, const ElementwiseBuffers& at) {
  if constexpr (Formula::kUsesReciprocal) {
    AscendC::Duplicate(ub.At<float>(at.ones), 1.0f, static_cast<int32_t>(kLanes));
    VectorBarrier();
  }
}

template <typename Formula, typename T>
__aicore__ inline void ApplyFormula(const TileOperands<T>& tile, uint32_t count, Ub& ub,
                                    const ElementwiseTiling& tiling) {
  constexpr uint32_t kInputs = Formula::kInputs;
  constexpr uint32_t kOutputs = Formula::kOutputs;
  constexpr uint32_t kTemps = Formula::kTemps;
  const ElementwiseBuffers& at = tiling.ub;
  count = WholeRepeats(count);
  lanes::Extent extent{static_cast<int32_t>(count), ub.At<float>(at.ones)};
  Values v;
  v.in0 = Widen(ub.At<float>(at.widened[0]), tile.inputs[0], count);
  if constexpr (kInputs > 1) v.in1 = Widen(ub.At<float>(at.widened[1]), tile.inputs[1], count);
  if constexpr (kInputs > 2) v.in2 = Widen(ub.At<float>(at.widened[2]), tile.inputs[2], count);
  if constexpr (kInputs > 3) v.in3 = Widen(ub.At<float>(at.widened[3]), tile.inputs[3], count);
  if constexpr (kTemps > 0) v.temp0 = ub.At<float>(at.temps[0]);
  if constexpr (kTemps > 1) v.temp1 = ub.At<float>(at.temps[1]);
  if constexpr (kTemps > 2) v.temp2 = ub.At<float>(at.temps[2]);
  if constexpr (Formula::kMarks > 0) v.marks0 = ub.At<uint8_t>(at.marks[0]);
  if constexpr (Formula::kMarks > 1) v.marks1 = ub.At<uint8_t>(at.marks[1]);
  if constexpr (Formula::kOptions > 0) {
    for (uint32_t i = 0; i < Formula::kOptions; ++i) v.options[i] = tiling.options.values[i];
  }
  v.out0 = ResultFor(tile.outputs[0], v.in0);
  if constexpr (kOutputs > 1) v.out1 = ResultFor(tile.outputs[1], v.in1);
  VectorBarrier();
  Formula::Apply(v, extent);
  Narrow(tile.outputs[0], v.out0, count);
  if constexpr (kOutputs > 1) Narrow(tile.outputs[1], v.out1, count);
  VectorBarrier();
}

#endif

}  // namespace ascend_kernels
