// The buffers and flags that a core keeps for all its rows.
#pragma once

#include "op_kernel/sample/shortlist.h"

namespace ascend_kernels::sampling {

struct Scratch {
  __aicore__ inline Scratch(AscendC::TPipe& pipe, const SampleBuffers& buffers)
      : at(buffers),
        ub(pipe, at.total),
        flags(pipe),
        reducer(ub, at),
        marks(ub, at),
        list(ub, at) {}

  // Packing 16-bit places takes half the time of packing logits or indices would.
  template <typename T>
  __aicore__ inline uint32_t PickMarked(const Tiles<T>& tile) {
    return marks.Pack(tile.picked(), ub.At<int16_t>(at.ramp));
  }

  __aicore__ inline void NumberPlaces(uint32_t count) {
    constexpr uint32_t kFirst = kBlockElements<int16_t>;
    const Local<int16_t> ramp = ub.At<int16_t>(at.ramp);
    HandOver<AscendC::HardEvent::V_S>();  // The next call sets the S_V flag that ReadBack uses.
    AscendC::CreateVecIndex(ramp, int16_t{0}, kFirst);
    VectorBarrier();
    ExtendRamp(ramp, kFirst, count, 1);
  }

  const SampleBuffers& at;
  Ub ub;
  TileFlags flags;
  Reducer reducer;
  Marks marks;
  Shortlist list;
};

}  // namespace ascend_kernels::sampling
