// rot(x) = signs * swap(x), where swap exchanges each channel with its partner.
#pragma once

#include "op_kernel/common/pipeline.h"
#include "op_kernel/common/ub.h"
#include "op_kernel/rotary_tiling.h"

namespace ascend_kernels {

class RotaryPartners {
 public:
  __aicore__ inline RotaryPartners(Ub& ub, const RotaryTiling& tiling)
      : tiling_(tiling),
        signs_(ub.At<float>(tiling.ub.signs)),
        offsets_(ub.At<int32_t>(tiling.ub.partners)) {}

  // The transposed map needs swap(signs), which is -signs.
  __aicore__ inline void Prepare() {
    const float second = tiling_.transpose != 0 ? -1.0f : 1.0f;
    const uint32_t period = tiling_.interleave != 0 ? kBlockElements<float> : tiling_.row_pitch;
    const uint32_t gathered_rows = GatheredRows();
    if (tiling_.interleave != 0) {
      for (uint32_t i = 0; i < period; ++i) signs_.SetValue(i, i % 2 == 0 ? -second : second);
    } else {
      AscendC::Duplicate(signs_, second, static_cast<int32_t>(period));
      VectorBarrier();
      AscendC::Duplicate(signs_, -second, static_cast<int32_t>(tiling_.partner_distance));
      VectorBarrier();
    }
    if (gathered_rows > 0) {
      for (uint32_t i = 0; i < period; ++i) {
        offsets_.SetValue(i, static_cast<int32_t>(Partner(i) * sizeof(float)));
      }
    }
    HandOver<AscendC::HardEvent::S_V>();
    RepeatPrefix(signs_, period, tiling_.tile_positions * tiling_.row_pitch);
    ExtendRamp(offsets_, period, gathered_rows * tiling_.row_pitch, sizeof(float));
  }

  // For the rows of a table.
  __aicore__ inline void ApplySigns(const Local<float>& dst, const Local<float>& src,
                                    uint32_t rows) const {
    AscendC::Mul(dst, src, signs_, static_cast<int32_t>(rows * tiling_.row_pitch));
    VectorBarrier();
  }

  __aicore__ inline void SwapFloats(const Local<float>& dst, const Local<float>& src,
                                    uint32_t rows) const {
    const uint32_t pitch = tiling_.row_pitch;
    const uint32_t distance = tiling_.partner_distance;
    if (tiling_.swap == Swap::kBlocks) {
      CopyRuns(dst, pitch, src[distance], pitch, rows, distance);
      CopyRuns(dst[distance], pitch, src, pitch, rows, distance);
    } else {
      AscendC::Gather(dst, src, offsets_.ReinterpretCast<uint32_t>(), 0u, rows * pitch);
    }
    VectorBarrier();
  }

  // Returns `x` as floats (itself, or in `spare`) and leaves swap(x) in `swapped`.
  template <typename T>
  __aicore__ inline Local<float> WidenAndSwap(const Local<float>& spare,
                                              const Local<float>& swapped, const Local<T>& x,
                                              uint32_t rows) const {
    const uint32_t count = rows * tiling_.row_pitch;
    const bool pairs = tiling_.swap == Swap::kPairs;
    if constexpr (sizeof(T) == 2 && !ASCEND_IS_310P) {
      if (pairs) SwapPairs(spare, swapped, x, count);
    }
    const Local<float> wide = Widen(spare, x, count);
    VectorBarrier();
    if (!pairs) SwapFloats(swapped, wide, rows);
    return wide;
  }

 private:
  __aicore__ inline uint32_t GatheredRows() const {
    if (tiling_.swap == Swap::kGather) return tiling_.tile_positions * tiling_.tile_heads;
    return tiling_.swap == Swap::kPairs && tiling_.transpose != 0 ? tiling_.tile_positions : 0;
  }

  __aicore__ inline uint32_t Partner(uint32_t channel) const {
    const uint32_t distance = tiling_.partner_distance;
    if (tiling_.interleave != 0) return channel ^ 1;
    if (channel < distance) return channel + distance;
    return channel < 2 * distance ? channel - distance : channel;
  }

  template <typename T>
  __aicore__ inline void SwapPairs(const Local<float>& spare, const Local<float>& swapped,
                                   const Local<T>& x, uint32_t count) const {
    // Named through T, so that a chip without shifts never instantiates them.
    using Word = std::enable_if_t<sizeof(T) == 2, uint32_t>;
    const Local<Word> words = x.template ReinterpretCast<Word>();
    AscendC::ShiftLeft(spare.ReinterpretCast<Word>(), words, Word{16},
                       static_cast<int32_t>(count / 2));
    AscendC::ShiftRight(swapped.ReinterpretCast<Word>(), words, Word{16},
                        static_cast<int32_t>(count / 2));
    VectorBarrier();
    AscendC::Or(spare.ReinterpretCast<uint16_t>(), spare.ReinterpretCast<uint16_t>(),
                swapped.ReinterpretCast<uint16_t>(), static_cast<int32_t>(count));
    VectorBarrier();
    Widen(swapped, spare.ReinterpretCast<T>(), count);
    VectorBarrier();
  }

  const RotaryTiling& tiling_;
  Local<float> signs_;
  Local<int32_t> offsets_;
};

}  // namespace ascend_kernels
