// libascendc_runtime.so: puts a kernel on a stream, with the simulator behind it.
#include "csrc/simulator/simulate.h"
#include "runtime.h"
#include "stand_in_launch.h"

extern "C" {
int stand_in_launches = 0;
int stand_in_last_cores = 0;
bool stand_in_refuses_launches = false;
}

namespace stand_in {

namespace sim = ascend_kernels::sim;

void Launch(uint32_t arch, uint32_t cores, void* stream, std::function<void()> core) {
  if (stand_in_refuses_launches) return void(Fail(ACL_ERROR_RT_INTERNAL_ERROR));
  ++stand_in_launches;
  stand_in_last_cores = static_cast<int>(cores);
  Submit(stream, [=] {
    sim::LaunchOptions options;
    options.kernel = "a kernel on the stand-in";
    options.chip = &sim::FindChip(arch == 2201 ? "910B3" : arch == 3510 ? "950" : "310P");
    // The runtime knows the allocator's blocks and not the tensors in them. It lists those of
    // every device, so that a launch on the wrong one gives wrong values rather than a fault.
    for (const auto& [address, bytes] : DeviceMemory()) {
      options.regions.push_back({"device memory", address, 1, {static_cast<int64_t>(bytes)}, {1}});
    }
    sim::Simulate(options, [&] { sim::RunOnCores(cores, core); });
  });
}

}  // namespace stand_in
