// The 950 flushes subnormals in Div, Exp, Ln, Sqrt, Rsqrt and Reciprocal unless an algorithm that
// keeps them is asked for.
#pragma once

#include "language.h"

#if __NPU_ARCH__ == 3510
namespace AscendC {

#define ASCEND_SIM_ALGORITHMS(Name, NAME, ...)                                        \
  enum class Name##Algo{INTRINSIC, PRECISION_1ULP_FTZ_TRUE, PRECISION_1ULP_FTZ_FALSE, \
                        __VA_ARGS__};                                                 \
  struct Name##Config {                                                               \
    Name##Algo algo = Name##Algo::INTRINSIC;                                          \
  };                                                                                  \
  inline constexpr Name##Config DEFAULT_##NAME##_CONFIG;

// Those that keep subnormals have the values 2 and 3.
ASCEND_SIM_ALGORITHMS(Div, DIV, PRECISION_0ULP_FTZ_FALSE, PRECISION_0ULP_FTZ_TRUE,
                      DIFF_COMPENSATION)
ASCEND_SIM_ALGORITHMS(Exp, EXP, )
ASCEND_SIM_ALGORITHMS(Ln, LN, )
ASCEND_SIM_ALGORITHMS(Sqrt, SQRT, PRECISION_0ULP_FTZ_FALSE)
ASCEND_SIM_ALGORITHMS(Rsqrt, RSQRT, PRECISION_0ULP_FTZ_FALSE)
ASCEND_SIM_ALGORITHMS(Reciprocal, RECIPROCAL, )
#undef ASCEND_SIM_ALGORITHMS

namespace detail {
template <typename Algo>
constexpr uint8_t SubnormalMode(Algo algo) {
  return static_cast<int>(algo) / 2 == 1 ? 0 : sim::kFlushSubnormals;
}
}  // namespace detail

}  // namespace AscendC
#endif
