// The inner loop of every elementwise kernel. An operator supplies kOutputs, kInputs and
// `void Apply(Floats* out, const Floats* in)`. If it has members, it is made from the options.
#pragma once

#include <type_traits>

#include "csrc/cpu/kernel.h"
#include "csrc/cpu/simd/storage.h"

namespace ascend_kernels::cpu {
namespace {

// How much arithmetic an operator does for each byte that it moves.
enum class Work { kLight, kHeavy };

constexpr int kLineBytes = 64;

// A long formula on narrow vectors takes about as long as its memory traffic.
constexpr bool IsSlow(Work work) { return work == Work::kHeavy && kVectorBytes < kLineBytes; }

// The processor's own prefetcher starts afresh on each page, and a long formula fills its window,
// which then cannot reach ahead to the next loads. A slow one needs less lead, and so wastes fewer
// lines past the end of a row.
template <Work kWork, int kBytes>
ASCEND_INLINE void PrefetchBeyond(const char* address) {
  constexpr int kAheadBytes = IsSlow(kWork) ? 1024 : 4096;
  ASCEND_UNROLL for (int line = 0; line < kBytes; line += kLineBytes) {
    __builtin_prefetch(address + kAheadBytes + line);
  }
}

template <typename Op>
ASCEND_INLINE Op OperatorFor([[maybe_unused]] const Block& block) {
  if constexpr (std::is_empty_v<Op>) {
    return {};
  } else {
    return Op(block.options);
  }
}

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

  static ASCEND_INLINE void Compute(const Op& op, Pack* results, char* const* rows,
                                    int64_t column) {
    // Op's arguments for both vectors of a pack: side by side if interleaved, else in two sets.
    constexpr int kPitch = kInterleaved ? 2 : 1;
    constexpr int kSecond = kInterleaved ? 1 : kOperands;
    Floats values[2 * kOperands];
    ASCEND_UNROLL for (int k = kOutputs; k < kOperands; ++k) {
      const Pack pack = Load(k, rows[k], column);
      values[k * kPitch] = pack.first;
      values[k * kPitch + kSecond] = pack.second;
    }
    op.Apply(values, values + Op::kOutputs);
    if constexpr (!kInterleaved) op.Apply(values + kSecond, values + kSecond + Op::kOutputs);
    ASCEND_UNROLL for (int k = 0; k < kOutputs; ++k) {
      results[k] = {values[k * kPitch], values[k * kPitch + kSecond]};
    }
  }

  static ASCEND_INLINE void Prefetch(char* const* rows, int64_t column, int first, int last) {
    ASCEND_UNROLL for (int k = first; k < last; ++k) {
      PrefetchBeyond<kWork, kStep * T::kBytes>(rows[k] + column * T::kBytes);
    }
  }

  // The 16-bit types are bound by arithmetic, and gain nothing. A slow formula loses: ordinary
  // stores overlap its arithmetic, and streaming ones do not.
  static bool CanStream(const Block& block) {
    if (!kCanStream || IsSlow(kWork) || T::kBytes != sizeof(float)) return false;
    if (block.columns % kStep != 0) return false;
    uintptr_t bits = block.columns * sizeof(float);
    for (int k = 0; k < kOutputs; ++k) {
      bits |= reinterpret_cast<uintptr_t>(block.data[k]) | block.row_bytes[k];
    }
    return bits % kLineBytes == 0;
  }

  static ASCEND_INLINE void StreamPack(char* row, int64_t column, Pack x) {
    if constexpr (kInterleaved) x = Zip(x);
    float* address = reinterpret_cast<float*>(row) + column;
    Stream(address, x.first);
    Stream(address + kLanes, x.second);
  }

  static ASCEND_INLINE void Step(const Op& op, char* const* rows, int64_t column, bool prefetches,
                                 bool streams) {
    if (prefetches) Prefetch(rows, column, kOutputs, kOperands);
    if (prefetches && !streams) Prefetch(rows, column, 0, kOutputs);
    Pack results[kPacks][kOutputs];
    ASCEND_UNROLL for (int pack = 0; pack < kPacks; ++pack) {
      Compute(op, results[pack], rows, column + pack * kPackElements);
    }
    ASCEND_UNROLL for (int k = 0; k < kOutputs; ++k) {
      ASCEND_UNROLL for (int pack = 0; pack < kPacks; ++pack) {
        const int64_t at = column + pack * kPackElements;
        streams ? StreamPack(rows[k], at, results[pack][k])
                : Store(k, rows[k], at, results[pack][k]);
      }
    }
  }

  static void Run(const Block& block) {
    const Op op = OperatorFor<Op>(block);
    const int64_t last = block.columns - kStep;
    const bool prefetches = kWork == Work::kHeavy || block.footprint != Footprint::kSmall;
    const bool streams = block.footprint == Footprint::kHuge && CanStream(block);
    for (int64_t row = 0; row < block.rows; ++row) {
      char* rows[kOperands];
      ASCEND_UNROLL for (int k = 0; k < kOperands; ++k) {
        rows[k] = block.data[k] + row * block.row_bytes[k];
      }
      for (int64_t column = 0; column < last + kStep; column += kStep) {
        Step(op, rows, column < last ? column : last, prefetches, streams);
      }
    }
  }

 public:
  static constexpr Kernel kKernel = {Run, kOutputs, kStep};
};

}  // namespace
}  // namespace ascend_kernels::cpu
