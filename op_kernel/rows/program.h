// What a row program is. The same source serves every chip and the CPU.
//
// It is a struct with `static constexpr rows::Declaration Declare()` (declaration.h), and these
// static ASCEND_FORMULA functions, in the order in which they run. It has those that it needs.
//
//   Stage<kStage>(p, n)  goes over the elements, and gives each of its accumulators a term
//   Between(r, n)        computes, from stage 0's accumulators, the values that stage 1 uses
//   Merge<kStage>(p, n)  as Stage, for a row that was reduced in parts. It goes over `p.parts`, the
//                        parts' accumulators, and `p.counts`, their lengths. A program of one stage
//                        has none: the parts' sums are summed
//   Conclude(r, n)       computes the row's outputs, and the values that the map uses. A program
//                        without values has none
//   Map(p, n)            goes over the elements, and writes the element outputs
//
// `p` has `elements`, `columns`, `values`, `temps` and `options`, all in float32. A column or a
// value can only be the second source of Add, Sub or Mul. An element operand may be overwritten by
// the last function that reads it, and an output may be the same buffer as the input it replaces.
// If `p.is_kept`, the map finds the elements as the stages left them, and need not repeat a step
// that they took in place. Nothing else that a function leaves in `p` reaches the next one.
//
// `r` has `values`, `options`, and the `count` of terms with its `inverse_count`. Of what Between
// writes, only outputs and values with users reach Conclude.
//
// No function does arithmetic on an option: on the 950 it runs where floats are only in registers.
#pragma once

#include "op_kernel/common/lanes.h"
#include "op_kernel/common/units.h"
#include "op_kernel/rows/declaration.h"
#if !defined(ASCEND_HOST_LANES) && !ASCEND_IS_950
#include "op_kernel/rows/broadcast_ub.h"
#endif

namespace ascend_kernels::rows {

template <uint32_t kValue, typename Operands>
ASCEND_FORMULA void Accumulate(Operands& p, lanes::Floats& term, lanes::Extent& n) {
  p.template Accumulate<kValue>(term, n);
}

// The same for a sum of products, which the CPU fuses. `spare` may be either factor.
template <uint32_t kValue, typename Operands, typename Factor>
ASCEND_FORMULA void AccumulateProduct(Operands& p, lanes::Floats& a, Factor& b,
                                      [[maybe_unused]] lanes::Floats& spare, lanes::Extent& n) {
#ifdef ASCEND_HOST_LANES
  p.template AccumulateProduct<kValue>(a, b, n);
#else
  lanes::Mul(spare, a, b, n);
  p.template Accumulate<kValue>(spare, n);
#endif
}

// Only where `p.sums_columns`: a call that wants none of the column sums skips their terms.
template <uint32_t kColumn, typename Operands>
ASCEND_FORMULA void AddDown(Operands& p, lanes::Floats& term, lanes::Extent& n) {
  p.template AddDown<kColumn>(term, n);
}

// Adds the row's value to the element at the row's index.
template <uint32_t kValue, typename Operands>
ASCEND_FORMULA void AddAtIndex(Operands& p, lanes::Floats& x, lanes::Extent& n) {
  p.template AddAtIndex<kValue>(x, n);
}

// Replaces the element at the row's index, and all after it.
template <typename Operands>
ASCEND_FORMULA void FillFromIndex(Operands& p, lanes::Floats& x, float filling, lanes::Extent& n) {
  p.FillFromIndex(x, filling, n);
}

}  // namespace ascend_kernels::rows
