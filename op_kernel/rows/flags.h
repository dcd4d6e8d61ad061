// The flags of a row kernel: as SlotFlags (common/pipeline.h), for any number of slots.
#pragma once

#include "op_kernel/common/chip.h"
#include "op_kernel/rows/tiling.h"

namespace ascend_kernels::rows {

template <AscendC::HardEvent kEvent>
class Flags {
 public:
  __aicore__ inline Flags(AscendC::TPipe& pipe, uint32_t count) : count_(count) {
    for (uint32_t i = 0; i < count; ++i) ids_[i] = pipe.AllocEventID<kEvent>();
  }

  __aicore__ inline void Signal(uint32_t slot) const {
    AscendC::SetFlag<kEvent>(static_cast<event_t>(ids_[slot]));
  }
  __aicore__ inline void Await(uint32_t slot) const {
    AscendC::WaitFlag<kEvent>(static_cast<event_t>(ids_[slot]));
  }

  __aicore__ inline void Release(AscendC::TPipe& pipe) const {
    for (uint32_t i = 0; i < count_; ++i) pipe.ReleaseEventID<kEvent>(ids_[i]);
  }

 private:
  const uint32_t count_;
  AscendC::TEventID ids_[kMaxSlots] = {};
};

}  // namespace ascend_kernels::rows
