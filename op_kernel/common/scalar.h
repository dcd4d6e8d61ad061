// Integer helpers for device code, which may not call the standard library.
#pragma once

#include "kernel_operator.h"
#include "op_kernel/common/units.h"

namespace ascend_kernels {

__aicore__ inline uint32_t Smaller(uint32_t a, uint32_t b) { return a < b ? a : b; }

__aicore__ inline uint32_t StepsToCover(uint32_t length, uint32_t step) {
  return (length + step - 1) / step;
}

__aicore__ inline uint32_t WholeRepeats(uint32_t count) {
  return StepsToCover(count, kLanes) * kLanes;
}

// The length of piece `index` when `total` is cut into pieces of `piece`.
__aicore__ inline uint32_t PieceLength(int64_t total, uint32_t piece, int64_t index) {
  const int64_t left = total - index * piece;
  return static_cast<uint32_t>(left < piece ? left : piece);
}

template <typename T>
constexpr uint32_t kBlockElements = kBlockBytes / sizeof(T);

template <typename T>
__aicore__ inline uint32_t PadToBlock(uint32_t elements) {
  return StepsToCover(elements, kBlockElements<T>) * kBlockElements<T>;
}

}  // namespace ascend_kernels
