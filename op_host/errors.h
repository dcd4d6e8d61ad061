// Why a valid call cannot go to an Ascend C kernel. Both are thrown before any launch.
#pragma once

#include <stdexcept>

namespace ascend_kernels {

// The kernel cannot follow these strides. The same call on contiguous tensors can run. The CPU may
// throw it too, before it writes anything, but not in a random operator: that has drawn by then.
struct StridedError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

// This chip, or the CPU, has no kernel for the call. The message says what it lacks.
struct UnsupportedError : std::runtime_error {
  using std::runtime_error::runtime_error;
};

}  // namespace ascend_kernels
