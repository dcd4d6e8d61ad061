#include "op_host/rotary.h"

#include "csrc/ops/launch.h"
#include "csrc/ops/operators.h"

namespace ascend_kernels::ops {
namespace {

void LaunchRotary(Device& device, const RotaryOperands& operands, bool interleave,
                  RotaryPass pass) {
  const Platform platform = device.GetPlatform();
  for (const RotaryPiece& piece : TileRotary(operands, interleave, pass, platform)) {
    const auto& [first, x, cos, sin] = piece.operands;
    const RotaryTiling& tiling = piece.tiling;
    RotaryLaunch launch{
        {Pointer(first), Pointer(x), Pointer(cos), Pointer(sin)}, x.dtype, cos.dtype, 0, tiling};
    if (pass == RotaryPass::kTableGrad) {
      launch.cores = CoresFor(tiling.steps / tiling.steps_per_table, platform);
      device.Launch({"rotary_table_grad", &launch, sizeof(launch), {first, x}, {cos, sin}});
    } else {
      launch.cores = CoresFor(tiling.steps, platform);
      device.Launch({"rotary", &launch, sizeof(launch), {x, cos, sin}, {first}});
    }
  }
}

}  // namespace

void Rotary(Device& device, Tensor out, Tensor x, Tensor cos, Tensor sin, bool interleave,
            bool transpose) {
  LaunchRotary(device, {out, x, cos, sin}, interleave,
               transpose ? RotaryPass::kTransposed : RotaryPass::kForward);
}

void RotaryTableGrad(Device& device, Tensor dcos, Tensor dsin, Tensor grad, Tensor x,
                     bool interleave) {
  LaunchRotary(device, {grad, x, dcos, dsin}, interleave, RotaryPass::kTableGrad);
}

}  // namespace ascend_kernels::ops
