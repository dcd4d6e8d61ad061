#include "csrc/simulator/core/chip.h"

#include <stdexcept>
#include <string>

namespace ascend_kernels::sim {
namespace {

constexpr uint32_t kKiB = 1024;
constexpr uint64_t kMiB = 1024 * 1024;

constexpr Chip kChips[] = {
    {"910B", {Arch::k910B, 48, 192 * kKiB, 192 * kMiB}, timing::Chip::k910B, 184 * kKiB},
    {"910B3", {Arch::k910B, 40, 192 * kKiB, 192 * kMiB}, timing::Chip::k910B3, 184 * kKiB},
    {"910B4", {Arch::k910B, 40, 192 * kKiB, 96 * kMiB}, timing::Chip::k910B4, 184 * kKiB},
    {"910B4-1", {Arch::k910B, 40, 192 * kKiB, 192 * kMiB}, timing::Chip::k910B4_1, 184 * kKiB},
    {"A3", {Arch::k910B, 48, 192 * kKiB, 192 * kMiB}, timing::Chip::kA3, 184 * kKiB},
    {"950", {Arch::k950, 64, 248 * kKiB, 128 * kMiB}, timing::Chip::k950, 248 * kKiB},
    {"310P", {Arch::k310P, 8, 256 * kKiB, 16 * kMiB}, timing::Chip::k310P, 248 * kKiB},
};

}  // namespace

const Chip& FindChip(std::string_view name) {
  std::string known;
  for (const Chip& chip : kChips) {
    if (name == chip.name) return chip;
    known += std::string(known.empty() ? "'" : ", '") + chip.name + "'";
  }
  throw std::invalid_argument("chip must be one of " + known + ", got '" + std::string(name) + "'");
}

}  // namespace ascend_kernels::sim
