// What a tiling function may know about the chip.
#pragma once

#include <cstdint>

#include "op_host/errors.h"

namespace ascend_kernels {

// The values are those of __NPU_ARCH__.
enum class Arch : uint32_t { k310P = 2002, k910B = 2201, k950 = 3510 };

struct Platform {
  Arch arch;
  uint32_t cores;     // Vector cores that a launch may use.
  uint32_t ub_bytes;  // As the platform reports it; tiling leaves the API's scratch area alone.
  uint64_t l2_bytes;
};

inline bool FitsInL2(int64_t bytes, const Platform& platform) {
  return static_cast<uint64_t>(bytes) <= platform.l2_bytes;
}

// For kernels that store tails of any length.
inline void RequireExactCopies(const Platform& platform) {
  if (platform.arch == Arch::k310P) {
    throw UnsupportedError("the 310P has kernels only for rotary");
  }
}

}  // namespace ascend_kernels
