// The `p` of program.h where the vector unit works from UB to UB: each member is a whole piece.
#pragma once

#include "op_kernel/rows/index.h"
#include "op_kernel/rows/program.h"
#include "op_kernel/rows/reduction.h"

namespace ascend_kernels::rows {

template <typename Program>
struct Operands {
  static constexpr Declaration kProgram = kDeclared<Program>;

  template <uint32_t kValue>
  __aicore__ inline void Accumulate(lanes::Floats& term, lanes::Extent& n) {
    constexpr uint32_t kPlace = kProgram.place_in_stage[kValue];
    ReduceBlocks<kProgram.values[kValue].source>(block_results[kPlace * block_results_step],
                                                 block_results_pitch, term, shape);
    lanes::EndPass(n);
  }

  template <uint32_t kColumn>
  __aicore__ inline void AddDown(lanes::Floats& term, lanes::Extent& n) {
    lanes::Add(columns[kColumn].floats, columns[kColumn].floats, term, n);
  }

  template <uint32_t kValue>
  __aicore__ inline void AddAtIndex(lanes::Floats& x, lanes::Extent& n) {
    for (uint32_t row = 0; row < shape.rows; ++row) {
      const auto col = static_cast<uint32_t>(indices[row] - first_col);
      if (col >= shape.cols) continue;
      const Local<float> block = x[row * shape.pitch + col - col % kFloatsPerBlock];
      uint64_t mask[2] = {uint64_t{1} << col % kFloatsPerBlock, 0};
      AscendC::Add(block, block, values[kValue].blocks[row * kFloatsPerBlock], mask, 1,
                   AscendC::BinaryRepeatParams(1, 1, 1, 8, 8, 8));
    }
    lanes::EndPass(n);
  }

  __aicore__ inline void FillFromIndex(lanes::Floats& x, float filling, lanes::Extent& n) {
    for (uint32_t row = 0; row < shape.rows; ++row) {
      const int32_t own = indices[row] - first_col;
      const auto col = static_cast<uint32_t>(own < 0 ? 0 : own);
      if (col >= shape.cols) continue;
      const uint32_t lane = col % kFloatsPerBlock, next = col - lane + kFloatsPerBlock;
      uint64_t mask[2] = {uint64_t{0xFF} >> lane << lane, 0};
      AscendC::Duplicate(x[row * shape.pitch + col - lane], filling, mask, 1, 1, 8);
      if (next >= shape.cols) continue;
      AscendC::Duplicate(x[row * shape.pitch + next], filling,
                         static_cast<int32_t>(shape.cols - next));
    }
    lanes::EndPass(n);
  }

  // An array cannot be empty, so these have one entry to spare.
  lanes::Floats elements[kProgram.element_count], temps[kProgram.temp_count + 1];
  lanes::PerColumn columns[kProgram.column_count + 1];
  lanes::PerRow values[kProgram.value_count + 1];
  lanes::Floats parts[kProgram.value_count + 1], counts;
  const float* options;
  bool sums_columns, is_kept;

  Shape shape;
  Local<float> block_results;
  uint32_t block_results_step, block_results_pitch;
  const int32_t* indices;
  int32_t first_col;
};

}  // namespace ascend_kernels::rows
