// A core's Unified Buffer, addressed by the offsets that the host planned (op_host/ub_plan.h).
#pragma once

#include "op_kernel/common/chip.h"
#include "op_kernel/common/scalar.h"

namespace ascend_kernels {

template <typename T>
using Local = AscendC::LocalTensor<T>;

// One allocation, because only explicit offsets can keep operands in different banks.
class Ub {
 public:
  __aicore__ inline Ub(AscendC::TPipe& pipe, uint32_t bytes) : bytes_(bytes) {
    pipe.InitBuffer(buffer_, bytes);
  }

  template <typename T>
  __aicore__ inline Local<T> At(uint32_t offset) {
    return buffer_.GetWithOffset<T>((bytes_ - offset) / sizeof(T), offset);
  }

 private:
  AscendC::TBuf<AscendC::TPosition::VECCALC> buffer_;
  uint32_t bytes_;
};

// Copies `runs` runs of `length` elements within UB. Lengths and pitches are whole blocks.
template <typename T>
__aicore__ inline void CopyRuns(const Local<T>& dst, uint32_t dst_pitch, const Local<T>& src,
                                uint32_t src_pitch, uint32_t runs, uint32_t length) {
  if (dst_pitch == length && src_pitch == length) {
    AscendC::DataCopy(dst, src, runs * length);
    return;
  }
  const AscendC::DataCopyParams params(
      static_cast<uint16_t>(runs), static_cast<uint16_t>(length / kBlockElements<T>),
      static_cast<uint16_t>((src_pitch - length) / kBlockElements<T>),
      static_cast<uint16_t>((dst_pitch - length) / kBlockElements<T>));
  AscendC::DataCopy(dst, src, params);
}

// In each of `runs` runs of `total` elements, repeats the first `period` up to the run's end.
template <typename T>
__aicore__ inline void RepeatPrefix(const Local<T>& data, uint32_t period, uint32_t total,
                                    uint32_t runs = 1) {
  for (uint32_t done = period; done < total; done *= 2) {
    CopyRuns(data[done], total, data, total, runs, Smaller(done, total - done));
    VectorBarrier();
  }
}

// As RepeatPrefix, but an element `d` places further on is greater by `d * slope`.
template <typename T>
__aicore__ inline void ExtendRamp(const Local<T>& data, uint32_t period, uint32_t total,
                                  int32_t slope) {
  for (uint32_t done = period; done < total; done *= 2) {
    AscendC::Adds(data[done], data, static_cast<T>(static_cast<int32_t>(done) * slope),
                  static_cast<int32_t>(Smaller(done, total - done)));
    VectorBarrier();
  }
}

// Adds `rows` rows of `pitch` floats by halves, in place. The last sum goes to `total`, which a
// single row leaves untouched.
__aicore__ inline void FoldRows(const Local<float>& total, const Local<float>& data, uint32_t rows,
                                uint32_t pitch) {
  while (rows > 1) {
    const uint32_t folded = rows / 2;
    rows -= folded;
    AscendC::Add(rows == 1 ? total : data, data, data[rows * pitch],
                 static_cast<int32_t>(folded * pitch));
    VectorBarrier();
  }
}

// Returns `src` as floats: itself, or converted into `spare`.
template <typename T>
__aicore__ inline Local<float> Widen(const Local<float>& spare, const Local<T>& src,
                                     uint32_t count) {
  if constexpr (std::is_same_v<T, float>) {
    return src;
  } else {
    AscendC::Cast(spare, src, AscendC::RoundMode::CAST_NONE, count);
    return spare;
  }
}

// Where to compute a result that is bound for `dst`. Narrow then finishes it.
template <typename T>
__aicore__ inline Local<float> ResultFor(const Local<T>& dst, const Local<float>& spare) {
  if constexpr (std::is_same_v<T, float>) {
    return dst;
  } else {
    return spare;
  }
}

template <typename T>
__aicore__ inline void Narrow(const Local<T>& dst, const Local<float>& result, uint32_t count) {
  if constexpr (!std::is_same_v<T, float>) AscendC::Cast(dst, result, kRoundToNearest, count);
}

}  // namespace ascend_kernels
