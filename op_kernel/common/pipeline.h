// Double buffering: while one step computes, the next loads and the last one stores.
#pragma once

#include "op_kernel/common/chip.h"
#include "op_kernel/common/units.h"

namespace ascend_kernels {

// Holds the event's second pipe until its first has finished what it was given so far. Every call
// uses the same flag, so the first pipe must have waited for the second before it is called again.
template <AscendC::HardEvent kEvent>
__aicore__ inline void HandOver() {
  const auto id = static_cast<event_t>(GetTPipePtr()->FetchEventID(kEvent));
  AscendC::SetFlag<kEvent>(id);
  AscendC::WaitFlag<kEvent>(id);
}

// A flag for each slot: with one for both, it could be set again before it had been waited for.
// The ids come from the TPipe, so that no library routine borrows one of them.
template <AscendC::HardEvent kEvent>
class SlotFlags {
 public:
  __aicore__ inline explicit SlotFlags(AscendC::TPipe& pipe)
      : first_(pipe.AllocEventID<kEvent>()), second_(pipe.AllocEventID<kEvent>()) {}

  __aicore__ inline void Signal(uint32_t slot) const { AscendC::SetFlag<kEvent>(Id(slot)); }
  __aicore__ inline void Await(uint32_t slot) const { AscendC::WaitFlag<kEvent>(Id(slot)); }

  __aicore__ inline void Release(AscendC::TPipe& pipe) const {
    pipe.ReleaseEventID<kEvent>(first_);
    pipe.ReleaseEventID<kEvent>(second_);
  }

 private:
  __aicore__ inline event_t Id(uint32_t slot) const {
    return static_cast<event_t>(slot == 0 ? first_ : second_);
  }

  AscendC::TEventID first_, second_;
};

// `stages` supplies:
//   Steps()              how many this core has
//   Load(step, slot)     GM to the slot's input buffers
//   Prepare()            once, while the first load is under way
//   Compute(step, slot)  the slot's input buffers to its output buffers
//   Store(step, slot)    the slot's output buffers to GM
template <typename Stages>
__aicore__ inline void RunPipeline(AscendC::TPipe& pipe, Stages& stages) {
  using AscendC::HardEvent;
  const int64_t steps = stages.Steps();
  if (steps == 0) return;
  stages.Load(0, 0);
  const SlotFlags<HardEvent::MTE2_V> loaded(pipe);
  const SlotFlags<HardEvent::V_MTE2> consumed(pipe);
  const SlotFlags<HardEvent::V_MTE3> computed(pipe);
  const SlotFlags<HardEvent::MTE3_V> stored(pipe);
  loaded.Signal(0);
  stages.Prepare();
  for (int64_t step = 0; step < steps; ++step) {
    const uint32_t slot = static_cast<uint32_t>(step) % kSlots;
    const uint32_t other = 1 - slot;
    // Issued first: the scalar unit may stall on a full vector queue for most of Compute.
    if (step + 1 < steps) {
      if (step > 0) consumed.Await(other);
      stages.Load(step + 1, other);
      loaded.Signal(other);
    }
    const bool slot_is_reused = step + kSlots < steps;
    loaded.Await(slot);
    if (step >= kSlots) stored.Await(slot);
    stages.Compute(step, slot);
    if (slot_is_reused) consumed.Signal(slot);
    computed.Signal(slot);
    computed.Await(slot);
    stages.Store(step, slot);
    if (slot_is_reused) stored.Signal(slot);
  }
  loaded.Release(pipe);
  consumed.Release(pipe);
  computed.Release(pipe);
  stored.Release(pipe);
}

// The whole of a kernel on one core.
template <typename Stages, typename Addresses, typename Tiling>
__aicore__ inline void RunKernel(const Addresses& addresses, const Tiling& tiling) {
  // With saturation on, widening would turn a 16-bit NaN or infinity into a number.
  const bool saturated = ExchangeSaturation(false);
  {
    AscendC::TPipe pipe;
    Stages stages(pipe, addresses, tiling);
    RunPipeline(pipe, stages);
  }
  RestoreSaturation(saturated);
}

// The same for a kernel that orders its own steps, in `Run`.
template <typename Kernel, typename Addresses, typename Tiling>
__aicore__ inline void RunUnpipelined(const Addresses& addresses, const Tiling& tiling) {
  const bool saturated = ExchangeSaturation(false);
  {
    AscendC::TPipe pipe;
    Kernel(pipe, addresses, tiling).Run(pipe);
  }
  RestoreSaturation(saturated);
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
