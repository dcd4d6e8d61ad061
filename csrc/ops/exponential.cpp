#include "op_host/exponential.h"

#include "csrc/cpu/exponential.h"
#include "csrc/ops/declaration.h"

namespace ascend_kernels::ops {
namespace {

// One CUDA launch of `grid_threads` threads, which fills x in row-major order.
void Fill(Target& target, Tensor x, double lambd, int64_t grid_threads, Philox philox) {
  if (target.IsCpu()) {
    return cpu::Exponential(x, lambd, philox.seed, philox.counter, grid_threads, target.Threads());
  }
  ExponentialLaunch launch{};
  launch.tiling = TileExponential(x, lambd, grid_threads, target.GetPlatform());
  launch.dtype = x.dtype;
  target.Launch("exponential", launch,
                {Writes(launch.out, x), Takes(launch.tiling.seed, philox.seed),
                 Takes(launch.tiling.first_counter, philox.counter)});
}
ASCEND_OPERATOR(exponential_, Fill);

// Such a launch for each x[row], from that column of `states`, which is seeds over offsets.
void FillRows(Target& target, Tensor x, double lambd, int64_t grid_threads, Tensor states) {
  if (target.IsCpu()) return cpu::ExponentialRows(x, lambd, states, grid_threads, target.Threads());
  ExponentialLaunch launch{};
  launch.tiling = TileExponentialRows(x, lambd, grid_threads, states, target.GetPlatform());
  launch.dtype = x.dtype;
  target.Launch("exponential", launch, {Writes(launch.out, x), Reads(launch.states, states)});
}
ASCEND_OPERATOR(exponential_rows_, FillRows);

}  // namespace
}  // namespace ascend_kernels::ops
