// Arithmetic with a number for each row or column, where the vector unit works from UB to UB.
#pragma once

#include "op_kernel/common/lanes.h"
#include "op_kernel/rows/strided_calls.h"

namespace ascend_kernels::lanes {

// A block of copies for each row.
struct PerRow {
  Floats blocks;
  const rows::Shape* shape;
};

// `floats` repeat every `period` elements of the piece.
struct PerColumn {
  Floats floats;
  uint32_t period;
};

#define ASCEND_LANES_BROADCAST(Name)                                                          \
  ASCEND_FORMULA void Name(Floats& dst, Floats& a, PerRow& b, Extent& n) {                    \
    for (auto call = rows::CallsOver(*b.shape); call.Next();) {                               \
      const uint32_t first = call.row * b.shape->pitch + call.col;                            \
      const auto blocks = static_cast<uint8_t>(call.repeat_blocks);                           \
      AscendC::Name(dst[first], a[first], b.blocks[call.row * rows::kFloatsPerBlock],         \
                    uint64_t{call.lanes}, static_cast<uint8_t>(call.repeats),                 \
                    AscendC::BinaryRepeatParams(1, 1, 0, blocks, blocks, call.down ? 1 : 0)); \
    }                                                                                         \
    EndPass(n);                                                                               \
  }                                                                                           \
  ASCEND_FORMULA void Name(Floats& dst, Floats& a, PerColumn& b, Extent& n) {                 \
    const auto count = static_cast<uint32_t>(n.count);                                        \
    for (uint32_t done = 0; done < count; done += b.period) {                                 \
      AscendC::Name(dst[done], a[done], b.floats,                                             \
                    static_cast<int32_t>(Smaller(b.period, count - done)));                   \
    }                                                                                         \
    EndPass(n);                                                                               \
  }

ASCEND_LANES_BROADCAST(Add)
ASCEND_LANES_BROADCAST(Sub)
ASCEND_LANES_BROADCAST(Mul)
#undef ASCEND_LANES_BROADCAST

}  // namespace ascend_kernels::lanes
