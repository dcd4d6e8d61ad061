// Covers a Shape with strided vector calls, each repeat of which stays within one row.
#pragma once

#include "op_kernel/rows/job.h"

namespace ascend_kernels::rows {

constexpr uint32_t kFloatsPerBlock = kBlockElements<float>;

// The shape is not empty, so the first call is made before Next is asked.
struct StridedCalls {
  __aicore__ inline explicit StridedCalls(const Shape& given) : shape(given) {
    if (shape.goes_down)
      depth = shape.rows, widest = 1, repeat_blocks = shape.pitch / kFloatsPerBlock;
  }

  __aicore__ inline uint32_t Lanes() const { return Smaller(shape.cols - col, kLanes); }
  __aicore__ inline uint32_t Repeats() const { return depth * Breadth(); }
  __aicore__ inline uint32_t Breadth() const {
    return Smaller(1 + (shape.cols - col - Lanes()) / kLanes, widest);
  }

  // Moves to the next call, if one is left.
  __aicore__ inline bool Next() {
    if ((col += Breadth() * kLanes) < shape.cols) return true;
    col = 0;
    return (row += depth) < shape.rows;
  }

  const Shape shape;
  uint32_t row = 0, col = 0;
  // A call covers `depth` rows, and Breadth() times 64 columns.
  uint32_t depth = 1, widest = kMaxRepeats;
  uint32_t repeat_blocks = kLanes / kFloatsPerBlock;  // From one repeat to the next.
};

}  // namespace ascend_kernels::rows
