// The `p` of program.h on the 950: each member is a register, and a function is a loop's body.
#pragma once

#include "op_kernel/rows/program.h"
#include "op_kernel/rows/strided_calls.h"

namespace ascend_kernels::rows {

namespace reg = lanes::reg;

ASCEND_FORMULA void LoadToAllLanes(lanes::Floats& dst, __ubuf__ float* src) {
  reg::LoadAlign<float, reg::LoadDist::DIST_BRC_B32>(dst, src);
}

template <typename Program, typename T, bool kSumsColumns>
struct Operands {
  static constexpr Declaration kProgram = kDeclared<Program>;
  static constexpr bool sums_columns = kSumsColumns, is_kept = false;

  template <uint32_t kValue>
  ASCEND_FORMULA void Accumulate(lanes::Floats& term, lanes::Extent& n) {
    constexpr uint32_t kPlace = kProgram.place_in_stage[kValue];
    lanes::Floats results;
    if constexpr (kProgram.values[kValue].source == Source::kSum) {
      reg::ReduceDataBlock<reg::ReduceType::SUM>(results, term, n);
    } else {
      reg::ReduceDataBlock<reg::ReduceType::MAX>(results, term, n);
    }
    reg::StoreAlign(block_results + kPlace * block_results_step, results, one_block);
  }

  template <uint32_t kColumn>
  ASCEND_FORMULA void AddDown(lanes::Floats& term, lanes::Extent& n) {
    lanes::Floats sums;
    reg::LoadAlign(sums, column_floats[kColumn] + at);
    lanes::Add(sums, sums, term, n);
    reg::StoreAlign(column_floats[kColumn] + at, sums, n);
  }

  template <uint32_t kValue>
  ASCEND_FORMULA void AddAtIndex(lanes::Floats& x, lanes::Extent& n) {
    lanes::Extent named;
    lanes::Floats sum;
    reg::Compare<float, AscendC::CMPMODE::EQ>(named, column_numbers, index, n);
    lanes::Add(sum, x, values[kValue], n);
    reg::Select(x, sum, x, named);
  }

  ASCEND_FORMULA void FillFromIndex(lanes::Floats& x, float filling, lanes::Extent& n) {
    lanes::Extent before;
    lanes::Floats filled;
    reg::Compare<float, AscendC::CMPMODE::LT>(before, column_numbers, index, n);
    reg::Duplicate(filled, filling);
    reg::Select(x, x, filled, before);
  }

  template <uint32_t kFunction, uint32_t k = 0>
  ASCEND_FORMULA void LoadValues(__ubuf__ float* first, uint32_t pitch) {
    if constexpr (k < kProgram.value_count) {
      if constexpr ((kProgram.values[k].users & kFunction) != 0) {
        LoadToAllLanes(values[k], first + k * pitch);
      }
      LoadValues<kFunction, k + 1>(first, pitch);
    }
  }

  template <uint32_t k = 0>
  ASCEND_FORMULA void LoadParts(__ubuf__ float* first, uint32_t step) {
    if constexpr (k < kProgram.value_count) {
      constexpr Source kSource = kProgram.values[k].source;
      constexpr uint32_t kAccumulator = kProgram.accumulator[k];
      if constexpr (kSource == Source::kSum || kSource == Source::kMaximum) {
        reg::LoadAlign(parts[k], first + kAccumulator * step);
      }
      LoadParts<k + 1>(first, step);
    }
  }

  // Bit k of `per_piece` says that column operand k has a row for each of the piece's.
  template <uint32_t kFunction, uint32_t k = 0>
  ASCEND_FORMULA void LoadColumns(uint32_t row_start, uint32_t col, uint32_t per_piece) {
    if constexpr (k < kProgram.column_count) {
      if constexpr (kProgram.columns[k].flow == Flow::kInput &&
                    (kProgram.columns[k].users & kFunction) != 0) {
        reg::LoadAlign(columns[k], column_floats[k] + (per_piece >> k & 1) * row_start + col);
      }
      LoadColumns<kFunction, k + 1>(row_start, col, per_piece);
    }
  }

  template <uint32_t kFunction, uint32_t k = 0>
  ASCEND_FORMULA void LoadElements(lanes::Extent& n) {
    if constexpr (k < kProgram.element_count) {
      constexpr Flow kFlow = kProgram.elements[k].flow;
      if constexpr (kFlow != Flow::kOutput && (kProgram.elements[k].users & kFunction) != 0) {
        lanes::LoadFloats(elements[k], stored[k] + at, n);
      }
      if constexpr (kFlow == Flow::kRoundedSum && kFunction == kStage0) {
        constexpr uint32_t kAddend = kProgram.addend;
        AddAndRound(elements[k], stored[k] + at, stored[kAddend] + at, n);
      }
      LoadElements<kFunction, k + 1>(n);
    }
  }

  template <uint32_t k = 0>
  ASCEND_FORMULA void StoreOutputs(lanes::Extent& n) {
    if constexpr (k < kProgram.element_count) {
      if constexpr (kProgram.elements[k].flow == Flow::kOutput) {
        lanes::StoreFloats(stored[k] + at, elements[k], n);
      }
      StoreOutputs<k + 1>(n);
    }
  }

  static ASCEND_FORMULA void AddAndRound(lanes::Floats& x, __ubuf__ T* sum, __ubuf__ T* addend,
                                         lanes::Extent& n) {
    lanes::Floats other;
    lanes::LoadFloats(other, addend, n);
    lanes::Add(x, x, other, n);
    lanes::StoreFloats(sum, x, n);
    if constexpr (!std::is_same_v<T, float>) {
      reg::RegTensor<T> narrow;
      reg::Cast<T, float, lanes::kNarrowing>(narrow, x, n);
      reg::Cast<float, T, lanes::kWidening>(x, narrow, n);
    }
  }

  // An array cannot be empty, so these have one entry to spare.
  lanes::Floats elements[kProgram.element_count], temps[kProgram.temp_count + 1];
  lanes::Floats columns[kProgram.column_count + 1], values[kProgram.value_count + 1];
  lanes::Floats parts[kProgram.value_count + 1], counts;
  float options[kMaxOptions];

  __ubuf__ T* stored[kMaxElements];
  __ubuf__ float* column_floats[kMaxColumns];
  __ubuf__ float* block_results;  // Of the 64 elements in hand.
  uint32_t block_results_step;
  uint32_t at;  // Where those lie in the piece.
  lanes::Extent one_block;
  lanes::Floats column_numbers, index;
};

}  // namespace ascend_kernels::rows
