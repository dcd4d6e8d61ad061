// Scalar float helpers for the sampler's logic, which the NPU and the CPU kernels share.
#pragma once

#include <cstdint>

#include "op_kernel/common/units.h"

// Device code includes kernel_operator.h first. The manual advises calls at most four deep, and
// `inline` alone is a hint: left as calls, the steps of the cut would go deeper.
#ifdef __aicore__
#define ASCEND_PORTABLE __aicore__ inline __attribute__((always_inline))
#else
#define ASCEND_PORTABLE inline
#endif

namespace ascend_kernels::sampling {

constexpr float kLargest = 0x1.fffffep127f;

template <typename To, typename From>
ASCEND_PORTABLE To BitCast(From from) {
  union {
    From from;
    To to;
  } both{from};
  return both.to;
}

// Numbers the floats in order, with both zeros at 0 and NaNs beyond the infinities. Comparing ranks
// does not depend on how a scalar unit treats NaNs and subnormals.
ASCEND_PORTABLE int32_t RankOf(float x) {
  const auto bits = BitCast<int32_t>(x);
  return bits < 0 ? -(bits & 0x7FFFFFFF) : bits;
}

ASCEND_PORTABLE float AtRank(int32_t rank) {
  return BitCast<float>(rank < 0 ? 0x80000000u | static_cast<uint32_t>(-rank)
                                 : static_cast<uint32_t>(rank));
}

ASCEND_PORTABLE bool Below(float a, float b) { return RankOf(a) < RankOf(b); }
ASCEND_PORTABLE float Higher(float a, float b) { return Below(a, b) ? b : a; }
ASCEND_PORTABLE float Lower(float a, float b) { return Below(b, a) ? b : a; }
ASCEND_PORTABLE bool Within(float x, float low, float high) {
  return !Below(x, low) && !Below(high, x);
}

}  // namespace ascend_kernels::sampling
