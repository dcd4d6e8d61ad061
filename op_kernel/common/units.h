// Sizes that the hardware fixes. Shared by host and device code.
#pragma once

#include <cstdint>

namespace ascend_kernels {

constexpr uint32_t kBlockBytes = 32;    // Every operand in UB starts on a block.
constexpr uint32_t kRepeatBytes = 256;  // One step of a vector instruction, or one register.
constexpr uint32_t kLanes = 64;         // 32-bit values in a repeat.
constexpr uint32_t kMaxRepeats = 255;
constexpr uint32_t kTransposeRows = 16;  // Blocks that TransDataTo5HD takes at once.
constexpr uint32_t kSlots = 2;           // Double buffering.
constexpr float kLargestFloat = 0x1.fffffep127f;
constexpr float kInfinity = __builtin_huge_valf();

}  // namespace ascend_kernels
