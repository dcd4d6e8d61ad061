// The vocabulary in which each formula is stated once.
//
// A formula is an ASCEND_FORMULA function over lanes::Floats, lanes::Words and lanes::Marks, which
// are yes or no. Each call takes its destination first and an Extent last. On the 950 and the CPU
// a value is a register and the formula is the body of a loop; elsewhere a value is a whole tile in
// UB and each call is one pass over it.
#pragma once

#ifdef ASCEND_HOST_LANES
#include ASCEND_HOST_LANES
#else
#include "op_kernel/common/chip.h"
#if ASCEND_IS_950
#include "op_kernel/common/lanes_registers.h"
#else
#include "op_kernel/common/lanes_ub.h"
#endif
#endif

namespace ascend_kernels {

// As lanes::Exp, but the 950 too gives subnormal results. There it has twice the rounding error.
ASCEND_FORMULA void ExpToSubnormals(lanes::Floats& dst, lanes::Floats& a, lanes::Extent& n) {
#if ASCEND_IS_950
  lanes::Muls(dst, a, 0.5f, n);
  lanes::Exp(dst, dst, n);
  lanes::Mul(dst, dst, dst, n);
#else
  lanes::Exp(dst, a, n);
#endif
}

// As lanes::Exp, for `a` below 1 where a subnormal result may be 0. That is quicker on the CPU.
ASCEND_FORMULA void ExpOfNonPositive(lanes::Floats& dst, lanes::Floats& a, lanes::Extent& n) {
#ifdef ASCEND_HOST_LANES
  lanes::ShortExp(dst, a, n);
#else
  lanes::Exp(dst, a, n);
#endif
}

}  // namespace ascend_kernels
