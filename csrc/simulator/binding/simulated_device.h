// The Device that runs the package's own kernel libraries on the simulator.
#pragma once

#include <dlfcn.h>

#include <functional>
#include <stdexcept>
#include <string>
#include <utility>

#include "csrc/ops/device.h"
#include "csrc/simulator/simulate.h"

namespace ascend_kernels::sim {

class SimulatedDevice : public Device {
 public:
  using Report = std::function<void(const std::string& kernel, const LaunchResult& result)>;

  SimulatedDevice(const Chip& chip, std::string library, bool timing_only, Report report)
      : chip_(chip),
        library_(std::move(library)),
        timing_only_(timing_only),
        report_(std::move(report)) {}

  Platform GetPlatform() const override { return chip_.platform; }

  void Launch(const LaunchRequest& request) override {
    const LaunchFunction launch = Find(request.kernel);
    LaunchOptions options{request.kernel, &chip_, {}, /*auto_sync=*/false, timing_only_};
    options.starts_saturating = true;  // The runtime may leave it either way, and this is worse.
    AddRegions(request.inputs, /*outputs=*/false, options.regions);
    AddRegions(request.outputs, /*outputs=*/true, options.regions);
    for (const LaunchResult& result :
         Simulate(options, [&] { launch(request.arguments, /*stream=*/nullptr); })) {
      report_(options.kernel, result);
    }
  }

 private:
  static void AddRegions(const std::vector<TensorView>& tensors, bool outputs,
                         std::vector<Region>& regions) {
    for (size_t i = 0; i < tensors.size(); ++i) {
      const TensorView& tensor = tensors[i];
      regions.push_back({(outputs ? "output " : "input ") + std::to_string(i), tensor.address,
                         ElementBytes(tensor.dtype), tensor.sizes, tensor.strides,
                         /*readable=*/!outputs, /*writable=*/outputs, /*must_be_written=*/outputs});
    }
  }

  // The library stays loaded, so opening it again is a look-up.
  LaunchFunction Find(const char* kernel) const {
    void* library = dlopen(library_.c_str(), RTLD_NOW | RTLD_LOCAL);
    void* function =
        library ? dlsym(library, (kLaunchPrefix + std::string(kernel)).c_str()) : nullptr;
    if (function == nullptr) throw std::runtime_error(dlerror());
    return reinterpret_cast<LaunchFunction>(function);
  }

  const Chip& chip_;
  const std::string library_;
  const bool timing_only_;
  const Report report_;
};

}  // namespace ascend_kernels::sim
