// The `p` of op_kernel/rows/program.h on the CPU: each member is one vector.
#pragma once

#include <utility>

#include "csrc/cpu/simd/row_packs.h"
#include "op_kernel/rows/program.h"

namespace ascend_kernels::cpu {
namespace {

template <typename Visit, uint32_t... kEach>
ASCEND_INLINE void VisitEach([[maybe_unused]] Visit visit,
                             std::integer_sequence<uint32_t, kEach...>) {
  (visit(std::integral_constant<uint32_t, kEach>()), ...);
}

// A loop whose counter is a constant in each round.
template <uint32_t kCount, typename Visit>
ASCEND_INLINE void ForEach(Visit visit) {
  VisitEach(visit, std::make_integer_sequence<uint32_t, kCount>());
}

template <typename Program, bool kSumsColumns>
struct RowOperands {
  static constexpr rows::Declaration kProgram = rows::kDeclared<Program>;
  static constexpr bool sums_columns = kSumsColumns, is_kept = false;

  template <uint32_t kValue>
  ASCEND_INLINE void Accumulate(Floats term, lanes::Extent&) {
    Floats& so_far = accumulated[kValue];
    if constexpr (kProgram.values[kValue].source == rows::Source::kSum) {
      so_far += term;
    } else {
      so_far = so_far > term ? so_far : term;
    }
  }

  template <uint32_t kValue>
  ASCEND_INLINE void AccumulateProduct(Floats a, Floats b, lanes::Extent&) {
    accumulated[kValue] = MulAdd(a, b, accumulated[kValue]);
  }

  template <uint32_t kColumn>
  ASCEND_INLINE void AddDown(Floats term, lanes::Extent&) {
    columns[kColumn] += term;
  }

  template <uint32_t kValue>
  ASCEND_INLINE void AddAtIndex(Floats& x, lanes::Extent&) {
    x = lane_columns == index ? x + values[kValue] : x;
  }

  ASCEND_INLINE void FillFromIndex(Floats& x, float filling, lanes::Extent&) {
    x = lane_columns < index ? x : Splat(filling);
  }

  // An array cannot be empty, so these have one entry to spare.
  Floats elements[kProgram.element_count], temps[kProgram.temp_count + 1];
  Floats columns[kProgram.column_count + 1], values[kProgram.value_count + 1];
  float options[rows::kMaxOptions];
  float count, inverse_count;  // With these, this is also the `r` of the row functions.

  Floats accumulated[kProgram.value_count + 1];
  Ints lane_columns;  // These two are counted from the pack's start.
  int32_t index;
};

}  // namespace
}  // namespace ascend_kernels::cpu
