#include "op_kernel/layer_norm/layer_norm.h"

#include "csrc/cpu/simd/rows.h"

namespace ascend_kernels::cpu {

ASCEND_CPU_ROW_PROGRAM(LayerNorm<false>)
ASCEND_CPU_ROW_PROGRAM(LayerNorm<true>)
ASCEND_CPU_ROW_PROGRAM(LayerNormGrad<false>)
ASCEND_CPU_ROW_PROGRAM(LayerNormGrad<true>)

}  // namespace ascend_kernels::cpu
