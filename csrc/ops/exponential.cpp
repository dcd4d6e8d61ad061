#include "op_host/exponential.h"

#include "csrc/ops/launch.h"
#include "csrc/ops/operators.h"

namespace ascend_kernels::ops {

void Exponential(Device& device, Tensor out, double lambd, uint64_t seed, uint64_t offset,
                 int64_t grid_threads) {
  const Platform platform = device.GetPlatform();
  const ExponentialTiling tiling =
      TileExponential(out, {lambd, seed, offset, grid_threads}, platform);
  const ExponentialLaunch launch{Pointer(out), out.dtype, CoresFor(tiling.tiles, platform), tiling};
  device.Launch({"exponential", &launch, sizeof(launch), {}, {out}});
}

}  // namespace ascend_kernels::ops
