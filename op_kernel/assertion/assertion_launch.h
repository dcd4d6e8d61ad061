// The device-side assertion. Shared by host and device code.
#pragma once

#include <cstdint>

namespace ascend_kernels {

struct AssertionLaunch {
  uint8_t* condition;  // One int32.
};

}  // namespace ascend_kernels
