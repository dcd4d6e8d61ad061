// Where Ascend C kernels run: an NPU or the simulator.
#pragma once

#include <cstddef>
#include <vector>

#include "op_host/platform.h"
#include "op_host/tensor_view.h"

namespace ascend_kernels {

// A kernel library is op_kernel/*.asc built for one chip. For kernel `name` it exports
// `extern "C" void ascend_launch_<name>(const void* arguments, void* stream)`.
using LaunchFunction = void (*)(const void* arguments, void* stream);
inline constexpr char kLaunchPrefix[] = "ascend_launch_";

struct LaunchRequest {
  const char* kernel;  // A string literal.
  // A trivially copyable struct, aligned to at most 8 bytes, that lives until Launch returns.
  const void* arguments;
  size_t argument_bytes;
  // The kernel reads only elements of `inputs` and writes every element of `outputs`.
  std::vector<TensorView> inputs;
  std::vector<TensorView> outputs;
};

// Python holds a Device as a capsule of this name, so that extension modules can share one.
inline constexpr char kDeviceCapsule[] = "ascend_kernels.Device";

// Both methods are called without the GIL.
class Device {
 public:
  virtual ~Device() = default;
  virtual Platform GetPlatform() const = 0;
  virtual void Launch(const LaunchRequest& request) = 0;
};

}  // namespace ascend_kernels
