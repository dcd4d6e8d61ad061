// The flags of a row kernel: as SlotFlags (common/pipeline.h), for any number of slots.
#pragma once

#include "op_kernel/common/chip.h"
#include "op_kernel/rows/tiling.h"

namespace ascend_kernels::rows {

// It takes as many as any tiling uses, so that it needs no loop.
template <AscendC::HardEvent kEvent, uint32_t kCount = kMaxSlots>
class Flags {
 public:
  __aicore__ inline explicit Flags(AscendC::TPipe& pipe) { Take(pipe); }

  __aicore__ inline void Signal(uint32_t slot) const {
    AscendC::SetFlag<kEvent>(static_cast<event_t>(ids_[slot]));
  }
  __aicore__ inline void Await(uint32_t slot) const {
    AscendC::WaitFlag<kEvent>(static_cast<event_t>(ids_[slot]));
  }

  template <uint32_t k = 0>
  __aicore__ inline void Release(AscendC::TPipe& pipe) const {
    pipe.ReleaseEventID<kEvent>(ids_[k]);
    if constexpr (k + 1 < kCount) Release<k + 1>(pipe);
  }

 private:
  template <uint32_t k = 0>
  __aicore__ inline void Take(AscendC::TPipe& pipe) {
    ids_[k] = pipe.AllocEventID<kEvent>();
    if constexpr (k + 1 < kCount) Take<k + 1>(pipe);
  }

  AscendC::TEventID ids_[kCount];
};

}  // namespace ascend_kernels::rows
