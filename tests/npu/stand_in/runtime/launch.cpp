// libascendc_runtime.so: puts a kernel on a stream, with the simulator behind it.
#include <dlfcn.h>

#include "csrc/simulator/core/simulate.h"
#include "runtime.h"
#include "stand_in_launch.h"

extern "C" {
int stand_in_launches = 0;
int stand_in_last_cores = 0;
// While a device's bit is set, its launches fail with an error, vanish, or run on one core only.
int stand_in_refusing = 0, stand_in_dropping = 0, stand_in_truncating = 0;
// That fault spares so many launches first, and then strikes so many.
int stand_in_spared = 0, stand_in_struck = 0;
int stand_in_refusal_code = 0;
}

namespace stand_in {

namespace sim = ascend_kernels::sim;

namespace {

// The current device's bit if this launch is to have a fault, and otherwise 0.
int StruckDevice() {
  const int device = 1 << CurrentDevice();
  const bool is_faulty = (stand_in_refusing | stand_in_dropping | stand_in_truncating) & device;
  return is_faulty && stand_in_spared-- <= 0 && stand_in_struck-- > 0 ? device : 0;
}

// The mangled name, by which CANN's errors know a kernel.
std::string NameOf(const void* kernel) {
  Dl_info symbol{};
  return dladdr(kernel, &symbol) != 0 && symbol.dli_sname != nullptr ? symbol.dli_sname : "unnamed";
}

}  // namespace

void Launch(uint32_t arch, const void* kernel, uint32_t cores, void* stream,
            std::function<void()> core) {
  const int device = StruckDevice();
  if (stand_in_refusing & device) return void(Fail(stand_in_refusal_code));
  if (stand_in_dropping & device) return;
  if (stand_in_truncating & device) cores = 1;
  ++stand_in_launches;
  stand_in_last_cores = static_cast<int>(cores);
  Submit(stream, [=] {
    sim::LaunchOptions options;
    options.kernel = NameOf(kernel);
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
