// The inner loop for Kernel::run_pairs, with the operators of map.h.
#pragma once

#include "csrc/cpu/simd/map.h"

namespace ascend_kernels::cpu {
namespace {

template <typename Op, typename T, Work kWork>
class MapPairs {
 public:
  static void Run(const Block& block) {
    const Op op = OperatorFor<Op>(block);
    const int64_t last = block.columns - kStep;
    for (int64_t row = 0; row < block.rows; ++row) {
      char* rows[kOperands];
      ASCEND_UNROLL for (int k = 0; k < kOperands; ++k) {
        rows[k] = block.data[k] + row * block.row_bytes[k];
      }
      for (int64_t column = 0; column < last + kStep; column += kStep) {
        Step(op, rows, (column < last ? column : last) * T::kBytes);
      }
    }
  }

 private:
  static constexpr int kOutputs = Op::kOutputs, kOperands = kOutputs + Op::kInputs;
  static constexpr int kStep = Map<Op, T, kWork>::kKernel.step, kVectors = kStep / kLanes;
  // A vector of pairs takes as many bytes as a pack of single elements.
  static constexpr int kStepBytes = kStep * T::kBytes, kPackBytes = kPackElements * T::kBytes;
  static_assert(kOutputs <= 2 && Op::kInputs >= 2);

  // `offset` is in the bytes of a row of single elements.
  static ASCEND_INLINE void Step(const Op& op, char* const* rows, int64_t offset) {
    Floats values[kVectors][kOperands];
    const char* pairs = rows[kOutputs] + 2 * offset;
    PrefetchBeyond<kWork, 2 * kStepBytes>(pairs);
    ASCEND_UNROLL for (int i = 0; i < kVectors; ++i) {
      const Pack pack = T::LoadEvenOdd(pairs + i * kPackBytes);
      values[i][kOutputs] = pack.first, values[i][kOutputs + 1] = pack.second;
    }
    ASCEND_UNROLL for (int k = kOutputs + 2; k < kOperands; ++k) {
      PrefetchBeyond<kWork, kStepBytes>(rows[k] + offset);
      ASCEND_UNROLL for (int i = 0; i < kVectors; i += 2) {
        const Pack pack = T::LoadBesidePairs(rows[k] + offset + i / 2 * kPackBytes);
        values[i][k] = pack.first, values[i + 1][k] = pack.second;
      }
    }
    char* results = rows[0] + kOutputs * offset;
    PrefetchBeyond<kWork, kOutputs * kStepBytes>(results);
    ASCEND_UNROLL for (int i = 0; i < kVectors; ++i) op.Apply(values[i], values[i] + kOutputs);
    ASCEND_UNROLL for (int i = 0; i < kVectors; ++i) {
      if constexpr (kOutputs == 2) {
        T::StoreEvenOdd(results + i * kPackBytes, {values[i][0], values[i][1]});
      } else if (i % 2 == 1) {
        T::StoreBesidePairs(results + i / 2 * kPackBytes, {values[i - 1][0], values[i][0]});
      }
    }
  }
};

}  // namespace
}  // namespace ascend_kernels::cpu
