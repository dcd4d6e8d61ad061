// Covers a Shape with strided vector calls, each repeat of which stays within one row.
#pragma once

#include "op_kernel/rows/job.h"

namespace ascend_kernels::rows {

constexpr uint32_t kFloatsPerBlock = kBlockElements<float>;

// A call's repeats go either down the rows, at the same 64 columns, or along one row.
struct StridedCalls {
  __aicore__ inline StridedCalls(const Shape& shape, bool prefers_down)
      : rows(shape.rows),
        cols(shape.cols),
        down(prefers_down && shape.pitch <= kMaxRepeats * kFloatsPerBlock),
        repeat_blocks((down ? shape.pitch : kLanes) / kFloatsPerBlock) {}

  // Sets `row`, `col`, `lanes` and `repeats` for the next call, if one is left.
  __aicore__ inline bool Next() {
    col = end;
    if (col >= cols) {
      if (down || ++row == rows) return false;
      col = 0;
    }
    const uint32_t left = cols - col;
    const uint32_t across = down || left < kLanes ? 1 : left / kLanes;
    lanes = Smaller(left, kLanes);
    repeats = down ? rows : across;
    end = col + across * kLanes;
    return true;
  }

  const uint32_t rows, cols;
  const bool down;
  const uint32_t repeat_blocks;  // From one repeat to the next.
  uint32_t row = 0, col = 0, end = 0, lanes = 0, repeats = 0;
};

// The faster way for one pass. Calls that go down interleave in UB, so each may have to wait for
// the one before it to drain. Calls along the rows cost only the scalar unit's time to issue them.
__aicore__ inline StridedCalls CallsOver(const Shape& shape) {
  constexpr uint32_t kDrainCycles = 22, kIssueCycles = 12;
  const uint32_t calls_a_row = shape.cols % kLanes == 0 ? 1 : 2;
  const uint32_t down_cycles = StepsToCover(shape.cols, kLanes) * (kDrainCycles + shape.rows);
  return StridedCalls(
      shape, shape.cols <= kLanes || down_cycles < kIssueCycles * calls_a_row * shape.rows);
}

}  // namespace ascend_kernels::rows
