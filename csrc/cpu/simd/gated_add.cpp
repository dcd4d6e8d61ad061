#include "op_kernel/gated_add/gated_add.h"

#include "csrc/cpu/simd/rows.h"

namespace ascend_kernels::cpu {

ASCEND_CPU_ROW_PROGRAM(GatedAdd<false>)
ASCEND_CPU_ROW_PROGRAM(GatedAdd<true>)
ASCEND_CPU_ROW_PROGRAM(GatedAddGrad<kOnlyDy>)
ASCEND_CPU_ROW_PROGRAM(GatedAddGrad<kDyAndDgate>)
ASCEND_CPU_ROW_PROGRAM(GatedAddGrad<kAnyGradients>)

}  // namespace ascend_kernels::cpu
