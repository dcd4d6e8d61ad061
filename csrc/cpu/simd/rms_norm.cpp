#include "op_kernel/rms_norm/rms_norm.h"

#include "csrc/cpu/simd/rows.h"

namespace ascend_kernels::cpu {

ASCEND_CPU_ROW_PROGRAM(RmsNorm<false>)
ASCEND_CPU_ROW_PROGRAM(RmsNorm<true>)
ASCEND_CPU_ROW_PROGRAM(RmsNormGrad<false>)
ASCEND_CPU_ROW_PROGRAM(RmsNormGrad<true>)

}  // namespace ascend_kernels::cpu
