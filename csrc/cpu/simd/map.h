// The inner loop of every elementwise kernel. An operator supplies kOutputs, kInputs and
// `static void Apply(Floats* out, const Floats* in)`.
#pragma once

#include "csrc/cpu/kernel.h"
#include "csrc/cpu/simd/storage.h"

namespace ascend_kernels::cpu {
namespace {

// How much arithmetic an operator does for each byte that it moves.
enum class Work { kLight, kHeavy };

// Op on elements of type T.
// The operands whose bits are set in kFloat32Operands are float32 whatever T is. With
// kInterleaved, each operand supplies two of Op's arguments: its even and its odd elements.
template <typename Op, typename T, Work kWork, unsigned kFloat32Operands = 0,
          bool kInterleaved = false>
class Map {
  static constexpr int kOutputs = Op::kOutputs >> kInterleaved;
  static constexpr int kOperands = (Op::kOutputs + Op::kInputs) >> kInterleaved;
  // Long formulas need several vectors in flight to hide their latency.
  static constexpr int kPacks = kWork == Work::kHeavy ? 2 : 1;
  static constexpr int kStep = kPacks * kPackElements;
  static_assert(kOperands <= kMaxOperands);

  static constexpr bool IsFloat32(int operand) { return kFloat32Operands >> operand & 1; }

  static ASCEND_INLINE Pack Load(int operand, const char* row, int64_t column) {
    if (IsFloat32(operand)) return LoadAs<Float32>(row, column);
    return LoadAs<T>(row, column);
  }

  template <typename Type>
  static ASCEND_INLINE Pack LoadAs(const char* row, int64_t column) {
    const char* address = row + column * Type::kBytes;
    return kInterleaved ? Type::LoadEvenOdd(address) : Type::Load(address);
  }

  static ASCEND_INLINE void Store(int operand, char* row, int64_t column, Pack x) {
    IsFloat32(operand) ? StoreAs<Float32>(row, column, x) : StoreAs<T>(row, column, x);
  }

  template <typename Type>
  static ASCEND_INLINE void StoreAs(char* row, int64_t column, Pack x) {
    char* address = row + column * Type::kBytes;
    kInterleaved ? Type::StoreEvenOdd(address, x) : Type::Store(address, x);
  }

  static ASCEND_INLINE void Compute(Pack* results, char* const* rows, int64_t column) {
    // Op's arguments for both vectors of a pack: side by side if interleaved, else in two sets.
    constexpr int kPitch = kInterleaved ? 2 : 1;
    constexpr int kSecond = kInterleaved ? 1 : kOperands;
    Floats values[2 * kOperands];
    ASCEND_UNROLL for (int k = kOutputs; k < kOperands; ++k) {
      const Pack pack = Load(k, rows[k], column);
      values[k * kPitch] = pack.first;
      values[k * kPitch + kSecond] = pack.second;
    }
    Op::Apply(values, values + Op::kOutputs);
    if constexpr (!kInterleaved) Op::Apply(values + kSecond, values + kSecond + Op::kOutputs);
    ASCEND_UNROLL for (int k = 0; k < kOutputs; ++k) {
      results[k] = {values[k * kPitch], values[k * kPitch + kSecond]};
    }
  }

  // A long formula fills the processor's window, which then cannot reach ahead to the next loads.
  static ASCEND_INLINE void Prefetch(char* const* rows, int64_t column) {
    constexpr int kAheadBytes = 1024, kLineBytes = 64;
    ASCEND_UNROLL for (int k = 0; k < kOperands; ++k) {
      ASCEND_UNROLL for (int line = 0; line < kStep * T::kBytes; line += kLineBytes) {
        __builtin_prefetch(rows[k] + column * T::kBytes + kAheadBytes + line);
      }
    }
  }

  static ASCEND_INLINE void Step(char* const* rows, int64_t column) {
    if constexpr (kWork == Work::kHeavy) Prefetch(rows, column);
    Pack results[kPacks][kOutputs];
    ASCEND_UNROLL for (int pack = 0; pack < kPacks; ++pack) {
      Compute(results[pack], rows, column + pack * kPackElements);
    }
    ASCEND_UNROLL for (int k = 0; k < kOutputs; ++k) {
      ASCEND_UNROLL for (int pack = 0; pack < kPacks; ++pack) {
        Store(k, rows[k], column + pack * kPackElements, results[pack][k]);
      }
    }
  }

  static void Run(const Block& block) {
    const int64_t last = block.columns - kStep;
    for (int64_t row = 0; row < block.rows; ++row) {
      char* rows[kOperands];
      ASCEND_UNROLL for (int k = 0; k < kOperands; ++k) {
        rows[k] = block.data[k] + row * block.row_bytes[k];
      }
      for (int64_t column = 0; column < last + kStep; column += kStep) {
        Step(rows, column < last ? column : last);
      }
    }
  }

 public:
  static constexpr Kernel kKernel = {Run, kOutputs, kStep};
};

}  // namespace
}  // namespace ascend_kernels::cpu
