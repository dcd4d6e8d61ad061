#pragma once

#include <cstdint>

namespace ascend_kernels {

constexpr int64_t CeilDiv(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t RoundUp(int64_t a, int64_t step) { return CeilDiv(a, step) * step; }
constexpr int64_t RoundDown(int64_t a, int64_t step) { return a / step * step; }

}  // namespace ascend_kernels
