// What the host's compiler calls from kernel code, under -fsanitize-coverage=trace-pc,trace-cmp.
//
// The scalar pipe is charged for comparisons, not basic blocks: their number hardly depends on
// what the host's compiler inlines, or on where an exception could leave a function.
#include <cstring>

#include "csrc/simulator/core/core.h"
#include "csrc/simulator/core/fiber.h"
#include "csrc/simulator/core/guard.h"

namespace ascend_kernels::sim {
namespace {

// More than any call's own header code has.
constexpr uint32_t kMostUnchargedBlocks = 64;
constexpr uint32_t kBlocksBetweenPolls = 4096;
constexpr uintptr_t kUsableStackBytes = Fiber::kStackBytes - Fiber::kGuardBytes;
// The rest is for the simulator's own calls. One that ran out inside malloc would keep its lock.
constexpr uintptr_t kKernelStackBytes = kUsableStackBytes - 64 * 1024;

template <typename T>
uint64_t BitsOf(T value) {
  uint64_t bits = 0;
  std::memcpy(&bits, &value, sizeof(value));
  return bits;
}

void OnComparison(uint64_t a, uint64_t b, bool equal) {
  Core* core = running_core;
  if (core == nullptr) return;  // Host code is free.
  core->uncharged_blocks = 0;
  core->looks.NoteComparison(a, b);
  if (!core->scope.open) return core->recorder->Branch();
  // A scope's loops run in hardware. They count up by one, so each ends on equal operands.
  if (equal) core->recorder->EndLoop();
}

// Compilers do not report comparisons of pointers, so a loop on one shows only in its blocks.
void OnBlock() {
  Core* core = running_core;
  if (core == nullptr) return;
  core->latest_frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  // After an error, destructors also run on the stacks of other cores, which lie outside this
  // range.
  const uintptr_t depth = core->first_frame - core->latest_frame;
  if (kKernelStackBytes < depth && depth < kUsableStackBytes) Abandon(kStackOverflow);
  if (++core->blocks % kBlocksBetweenPolls == 0) PollGuard();
  if (core->scope.open) return;
  if (++core->uncharged_blocks > kMostUnchargedBlocks) core->recorder->Branch();
}

}  // namespace

#define ASCEND_SIM_COMPARISON(name, T)                                    \
  extern "C" ASCEND_SIM_API void __sanitizer_cov_trace_##name(T a, T b) { \
    OnComparison(BitsOf(a), BitsOf(b), a == b);                           \
  }

ASCEND_SIM_COMPARISON(cmp1, uint8_t)
ASCEND_SIM_COMPARISON(cmp2, uint16_t)
ASCEND_SIM_COMPARISON(cmp4, uint32_t)
ASCEND_SIM_COMPARISON(cmp8, uint64_t)
ASCEND_SIM_COMPARISON(const_cmp1, uint8_t)
ASCEND_SIM_COMPARISON(const_cmp2, uint16_t)
ASCEND_SIM_COMPARISON(const_cmp4, uint32_t)
ASCEND_SIM_COMPARISON(const_cmp8, uint64_t)
ASCEND_SIM_COMPARISON(cmpf, float)
ASCEND_SIM_COMPARISON(cmpd, double)

extern "C" ASCEND_SIM_API void __sanitizer_cov_trace_switch(uint64_t value, void*) {
  OnComparison(value, 0, false);
}
extern "C" ASCEND_SIM_API void __sanitizer_cov_trace_pc() { OnBlock(); }

}  // namespace ascend_kernels::sim
