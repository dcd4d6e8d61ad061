#include "csrc/ops/elementwise.h"

#include "op_host/elementwise.h"

namespace ascend_kernels::ops {

void PlanElementwise(Target& target, const char* kernel, const FormulaShape& formula,
                     uint32_t variant, const FormulaOptions& options,
                     const std::vector<TensorView>& operands) {
  ElementwiseLaunch launch{};
  ElementwiseOperands tiled{};
  std::vector<Binding> bindings;
  for (size_t i = 0; i < formula.outputs; ++i) {
    tiled[i] = &operands[i];
    bindings.push_back(Writes(launch.outputs[i], *tiled[i]));
  }
  for (size_t i = 0; i < formula.inputs; ++i) {
    tiled[kMaxOutputs + i] = &operands[formula.outputs + i];
    bindings.push_back(Reads(launch.inputs[i], *tiled[kMaxOutputs + i]));
  }
  launch.tiling = TileElementwise(formula, tiled, target.GetPlatform());
  launch.tiling.options = options;
  launch.dtype = operands[0].dtype;
  launch.variant = variant;
  target.Launch(kernel, launch, std::move(bindings));
}

}  // namespace ascend_kernels::ops
