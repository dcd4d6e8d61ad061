// Maps a formula (op_kernel/common/values.h) over tensors, on any target.
#pragma once

#include "csrc/cpu/instruction_set.h"
#include "csrc/cpu/loop.h"
#include "csrc/ops/declaration.h"
#include "op_kernel/common/values.h"

namespace ascend_kernels::ops {

void PlanElementwise(Target& target, const char* kernel, const FormulaShape& formula,
                     uint32_t variant, const FormulaOptions& options,
                     const std::vector<TensorView>& operands);

// `tensors` are the formula's outputs and then its inputs, which broadcast to them.
template <template <DType, uint32_t> class Formula, uint32_t kVariant = 0, typename... Tensors>
void MapWith(Target& target, const char* kernel, const FormulaOptions& options,
             const Tensors&... tensors) {
  static constexpr FormulaShape kShapes[] = {kShapeOf<Formula<DType::kFloat32, kVariant>>,
                                             kShapeOf<Formula<DType::kFloat16, kVariant>>,
                                             kShapeOf<Formula<DType::kBFloat16, kVariant>>};
  static_assert(sizeof...(tensors) == kShapes[0].outputs + kShapes[0].inputs);
  std::vector<TensorView> operands;
  operands.reserve(sizeof...(tensors));
  (operands.push_back(tensors), ...);
  const DType dtype = operands[0].dtype;
  RequireKernelFor(kernel, dtype);  // Both targets index a table by it.
  if (target.IsCpu()) {
    cpu::Kernel chosen = cpu::KernelsFor<cpu::FormulaKernel<Formula, kVariant>>(dtype);
    chosen.options = options.values;
    return cpu::Map(chosen, operands, target.Threads());
  }
  PlanElementwise(target, kernel, kShapes[static_cast<int>(dtype)], kVariant, options, operands);
}

// The same for a formula without options.
template <template <DType, uint32_t> class Formula, uint32_t kVariant = 0, typename... Tensors>
void Map(Target& target, const char* kernel, const Tensors&... tensors) {
  static_assert(Formula<DType::kFloat32, kVariant>::kOptions == 0);
  MapWith<Formula, kVariant>(target, kernel, {}, tensors...);
}

// The halves of a packed tensor, for the gated activations.
struct Halves {
  TensorView gate, up;
};

inline Halves GateAndUp(Tensor x, int64_t dim, bool gate_is_left) {
  const size_t axis = dim < 0 ? dim + x.Rank() : dim;
  return {x.Half(axis, !gate_is_left), x.Half(axis, gate_is_left)};
}

}  // namespace ascend_kernels::ops
