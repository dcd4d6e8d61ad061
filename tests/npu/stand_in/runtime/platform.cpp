// libtiling_api.so: the platform query.
#include "runtime.h"
#include "tiling/platform/platform_ascendc.h"

namespace platform_ascendc {

uint32_t PlatformAscendC::GetCoreNumAiv() const { return stand_in::CurrentChip().cores; }

void PlatformAscendC::GetCoreMemSize(const CoreMemType& memory, uint64_t& bytes) const {
  const stand_in::Chip& chip = stand_in::CurrentChip();
  bytes = memory == CoreMemType::UB ? chip.ub_bytes : chip.l2_bytes;
}

PlatformAscendC* PlatformAscendCManager::GetInstance() {
  static PlatformAscendC platform;
  return &platform;
}

}  // namespace platform_ascendc
