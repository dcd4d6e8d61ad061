#include "op_host/ub_plan.h"

#include <algorithm>

#include "op_host/errors.h"
#include "op_host/integer.h"
#include "op_kernel/common/units.h"

namespace ascend_kernels {
namespace {

constexpr int64_t kBankRowBytes = 2 * kRepeatBytes;
constexpr int64_t kBankSpanBytes = 64 * 1024;

// Above this lies the scratch area that calls such as Select overwrite. On the 950, CANN 9.0's
// WholeReduceMax also takes one block above what a kernel has allocated.
int64_t SafeUbBytes(Arch arch) { return arch == Arch::k910B ? 188160 : 253952 - kBlockBytes; }

}  // namespace

UbPlan::UbPlan(const Platform& platform)
    : budget_bytes_(std::min<int64_t>(platform.ub_bytes, SafeUbBytes(platform.arch))) {}

void UbPlan::Add(uint32_t& offset, Bank bank, int64_t element_bytes, int64_t fixed_bytes) {
  buffers_.push_back({&offset, bank, element_bytes, fixed_bytes});
}

int64_t UbPlan::Buffer::Bytes(int64_t tile_elements) const {
  return RoundUp(RoundUp(tile_elements, kLanes) * element_bytes + fixed_bytes, kBankRowBytes);
}

int64_t UbPlan::Needed(int64_t tile_elements) const {
  int64_t bytes = kRepeatBytes;  // The step from the even phase to the odd.
  for (const Buffer& buffer : buffers_) bytes += buffer.Bytes(tile_elements);
  return bytes;
}

int64_t UbPlan::Capacity() const {
  int64_t element_bytes = 0;
  for (const Buffer& buffer : buffers_) element_bytes += buffer.element_bytes;
  int64_t repeats = std::min<int64_t>(budget_bytes_ / element_bytes / kLanes, kMaxRepeats);
  while (repeats > 0 && Needed(repeats * kLanes) > budget_bytes_) --repeats;
  if (repeats < kTransposeRows) throw UnsupportedError("the chip reports too small a UB");
  return repeats * kLanes;
}

uint32_t UbPlan::Place(int64_t tile_elements) const {
  int64_t spare = RoundDown(budget_bytes_ - Needed(tile_elements), kBankRowBytes);
  int64_t end = 0;
  for (const Bank bank : {Bank::kEven, Bank::kEither, Bank::kOdd}) {
    // Each kind starts a new span if what is spare reaches that far.
    const int64_t skip = std::min(RoundUp(end, kBankSpanBytes) - end, spare);
    spare -= skip;
    end += skip + (bank == Bank::kOdd ? kRepeatBytes : 0);
    for (const Buffer& buffer : buffers_) {
      if (buffer.bank != bank) continue;
      *buffer.offset = static_cast<uint32_t>(end);
      end += buffer.Bytes(tile_elements);
    }
  }
  return static_cast<uint32_t>(end);
}

}  // namespace ascend_kernels
