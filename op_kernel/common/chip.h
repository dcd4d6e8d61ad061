// What differs between the chips, as seen from device code. The Ascend compiler's host pass also
// parses this file, with no __NPU_ARCH__.
#pragma once

#include <type_traits>

#include "kernel_operator.h"
#include "op_kernel/common/dtype.h"

#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 3510
#define ASCEND_IS_950 1
#else
#define ASCEND_IS_950 0
#endif

#if defined(__NPU_ARCH__) && __NPU_ARCH__ == 2002
#define ASCEND_IS_310P 1
#else
#define ASCEND_IS_310P 0
#endif

namespace ascend_kernels {

#if ASCEND_IS_310P
// The 310P has no bfloat16, and the host never launches it there.
template <DType kType>
using Element = std::conditional_t<kType == DType::kFloat32, float, half>;
// Its only round-to-nearest-even from float to half goes by this name.
constexpr AscendC::RoundMode kRoundToNearest = AscendC::RoundMode::CAST_NONE;
#else
template <DType kType>
using Element = std::conditional_t<kType == DType::kFloat32, float,
                                   std::conditional_t<kType == DType::kFloat16, half, bfloat16_t> >;
constexpr AscendC::RoundMode kRoundToNearest = AscendC::RoundMode::CAST_RINT;
#endif

// Goes between two vector instructions of which the second depends on the first.
__aicore__ inline void VectorBarrier() {
#if !ASCEND_IS_950
  AscendC::PipeBarrier<PIPE_V>();
#endif
}

}  // namespace ascend_kernels
