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

#if ASCEND_IS_310P || !defined(__NPU_ARCH__)
// The 310P has no bfloat16, and the host never launches it there. The host pass, which generates
// no code from a kernel, has only limited support for that type. No other file names it.
template <DType kType>
using Element = std::conditional_t<kType == DType::kFloat32, float, half>;
// The 310P rounds float to the nearest even half only by this name.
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

// Sets whether 16-bit results turn Inf into the largest value and NaN into 0, and returns whether
// they did. The runtime chooses how a kernel starts, and the manual's default is to saturate.
// SetCtrlSpr does the same, but reached the 910B only with CANN 9.1. The 310P has no such switch.
__aicore__ inline bool ExchangeSaturation([[maybe_unused]] bool saturate) {
#if ASCEND_IS_310P
  return false;
#else
  using namespace AscendC;  // Where the CPU-debug headers may declare these two builtins.
  constexpr uint64_t kKeepsInfinities = uint64_t{1} << 48;
  const auto control = static_cast<uint64_t>(get_ctrl());
  set_ctrl(saturate ? control & ~kKeepsInfinities : control | kKeepsInfinities);
  return (control & kKeepsInfinities) == 0;
#endif
}

// Goes after the TPipe has ended, whose destructor waits for every pipe. On the 950 it does not in
// CANN 9.0.0, and vector work that is still under way must not see the bit change.
__aicore__ inline void RestoreSaturation(bool saturated) {
#if ASCEND_IS_950
  AscendC::PipeBarrier<PIPE_ALL>();
#endif
  ExchangeSaturation(saturated);
}

}  // namespace ascend_kernels
