// Double buffering: while one step computes, the next loads and the last one stores.
#pragma once

#include "kernel_operator.h"
#include "op_kernel/common/units.h"

namespace ascend_kernels {

template <AscendC::HardEvent kEvent>
__aicore__ inline void Signal(uint32_t slot) {
  AscendC::SetFlag<kEvent>(static_cast<event_t>(slot));
}

template <AscendC::HardEvent kEvent>
__aicore__ inline void Await(uint32_t slot) {
  AscendC::WaitFlag<kEvent>(static_cast<event_t>(slot));
}

// Holds the event's second pipe until its first has finished what it was given so far.
template <AscendC::HardEvent kEvent>
__aicore__ inline void HandOver() {
  Signal<kEvent>(0);
  Await<kEvent>(0);
}

// Runs `steps` steps of `stages`, which supplies:
//   Load(step, slot)     GM to the slot's input buffers
//   Prepare()            once, while the first load is under way
//   Compute(step, slot)  the slot's input buffers to its output buffers
//   Store(step, slot)    the slot's output buffers to GM
template <typename Stages>
__aicore__ inline void RunPipeline(Stages& stages, int64_t steps) {
  using AscendC::HardEvent;
  if (steps == 0) return;
  stages.Load(0, 0);
  Signal<HardEvent::MTE2_V>(0);
  stages.Prepare();
  for (int64_t step = 0; step < steps; ++step) {
    const uint32_t slot = static_cast<uint32_t>(step) % kSlots;
    const uint32_t other = 1 - slot;
    // Issued first: the scalar unit may stall on a full vector queue for most of Compute.
    if (step + 1 < steps) {
      if (step > 0) Await<HardEvent::V_MTE2>(other);
      stages.Load(step + 1, other);
      Signal<HardEvent::MTE2_V>(other);
    }
    const bool slot_is_reused = step + kSlots < steps;
    Await<HardEvent::MTE2_V>(slot);
    if (step >= kSlots) Await<HardEvent::MTE3_V>(slot);
    stages.Compute(step, slot);
    if (slot_is_reused) Signal<HardEvent::V_MTE2>(slot);
    HandOver<HardEvent::V_MTE3>();
    stages.Store(step, slot);
    if (slot_is_reused) Signal<HardEvent::MTE3_V>(slot);
  }
}

// Tiles are dealt to the cores in turn, so that at any moment they work on neighbouring memory.
__aicore__ inline int64_t TilesDealtToCore(int64_t tiles) {
  const int64_t cores = AscendC::GetBlockNum();
  return (tiles - AscendC::GetBlockIdx() + cores - 1) / cores;
}

__aicore__ inline int64_t DealtTile(int64_t step) {
  return step * AscendC::GetBlockNum() + AscendC::GetBlockIdx();
}

}  // namespace ascend_kernels
