// The part of CANN's platform query that we call.
#pragma once

#include <cstdint>

namespace platform_ascendc {

enum class CoreMemType { L2, UB };

struct PlatformAscendC {
  uint32_t GetCoreNumAiv() const;
  void GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes) const;
};

struct PlatformAscendCManager {
  static PlatformAscendC* GetInstance();
};

}  // namespace platform_ascendc
