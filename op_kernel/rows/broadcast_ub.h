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

#define ASCEND_LANES_BROADCAST(Name)                                                        \
  ASCEND_FORMULA void Name(Floats& dst, Floats& a, PerRow& b, Extent& n) {                  \
    rows::StridedCalls call(*b.shape);                                                      \
    const auto blocks = static_cast<uint8_t>(call.repeat_blocks);                           \
    const AscendC::BinaryRepeatParams strides(1, 1, 0, blocks, blocks, b.shape->goes_down); \
    do {                                                                                    \
      const uint32_t first = call.row * b.shape->pitch + call.col;                          \
      AscendC::Name(dst[first], a[first], b.blocks[call.row * rows::kFloatsPerBlock],       \
                    uint64_t{call.Lanes()}, static_cast<uint8_t>(call.Repeats()), strides); \
    } while (call.Next());                                                                  \
    EndPass(n);                                                                             \
  }                                                                                         \
  ASCEND_FORMULA void Name(Floats& dst, Floats& a, PerColumn& b, Extent& n) {               \
    const auto count = static_cast<uint32_t>(n.count);                                      \
    uint32_t done = 0;                                                                      \
    do {                                                                                    \
      AscendC::Name(dst[done], a[done], b.floats,                                           \
                    static_cast<int32_t>(Smaller(b.period, count - done)));                 \
    } while ((done += b.period) < count);                                                   \
    EndPass(n);                                                                             \
  }

ASCEND_LANES_BROADCAST(Add)
ASCEND_LANES_BROADCAST(Sub)
ASCEND_LANES_BROADCAST(Mul)
#undef ASCEND_LANES_BROADCAST

}  // namespace ascend_kernels::lanes
