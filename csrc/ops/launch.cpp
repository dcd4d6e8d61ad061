#include "csrc/ops/launch.h"

#include "op_host/elementwise.h"

namespace ascend_kernels::ops {

void LaunchElementwise(Device& device, const char* kernel, const FormulaShape& formula,
                       std::vector<TensorView> outputs, std::vector<TensorView> inputs,
                       uint32_t variant) {
  ElementwiseLaunch launch{};
  ElementwiseOperands operands{};
  for (size_t i = 0; i < outputs.size(); ++i) {
    operands[i] = &outputs[i];
    launch.outputs[i] = Pointer(outputs[i]);
  }
  for (size_t i = 0; i < inputs.size(); ++i) {
    operands[kMaxOutputs + i] = &inputs[i];
    launch.inputs[i] = Pointer(inputs[i]);
  }
  const Platform platform = device.GetPlatform();
  launch.tiling = TileElementwise(formula, operands, platform);
  launch.dtype = outputs[0].dtype;
  launch.variant = variant;
  launch.cores = CoresFor(launch.tiling.tiles, platform);
  device.Launch({kernel, &launch, sizeof(launch), std::move(inputs), std::move(outputs)});
}

}  // namespace ascend_kernels::ops
