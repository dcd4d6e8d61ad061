// Exponential samples from Philox4x32-10, as CUDA threads draw them.
#pragma once

#include "csrc/cpu/kernel.h"
#include "csrc/cpu/simd/elementary.h"
#include "csrc/cpu/simd/storage.h"

namespace ascend_kernels::cpu {
namespace {

class Philox {
 public:
  explicit Philox(const Draw& draw) : counter_(draw.counter) {
    for (uint32_t round = 0; round < kRounds; ++round) {
      keys_[round][0] = Words{} + (static_cast<uint32_t>(draw.seed) + round * 0x9e3779b9u);
      keys_[round][1] = Words{} + (static_cast<uint32_t>(draw.seed >> 32) + round * 0xbb67ae85u);
    }
  }

  ASCEND_INLINE void Generate(Words threads, Words* words) const {
    words[0] = Words{} + static_cast<uint32_t>(counter_);
    words[1] = Words{} + static_cast<uint32_t>(counter_ >> 32);
    words[2] = threads;
    words[3] = Words{};
    ASCEND_UNROLL for (uint32_t round = 0; round < kRounds; ++round) {
      const Product first = MultiplyWide(words[0], 0xd2511f53u);
      const Product second = MultiplyWide(words[2], 0xcd9e8d57u);
      words[0] = second.high ^ (words[1] ^ keys_[round][0]);
      words[1] = second.low;
      words[2] = first.high ^ (words[3] ^ keys_[round][1]);
      words[3] = first.low;
    }
  }

 private:
  static constexpr uint32_t kRounds = 10;
  Words keys_[kRounds][2];
  uint64_t counter_;
};

template <typename T>
ASCEND_INLINE Floats Sample(Words word, float scale) {
  const Floats uniform =
      MulAdd(__builtin_convertvector(word, Floats), Splat(0x1p-32f), Splat(0x1p-33f));
  // As in torch, the two uniforms nearest to 1 both have this logarithm.
  const Floats log = AtMost(Log<T::kBytes == 4>(uniform), -0x1p-24f);
  return AtLeast(log * scale, T::kSmallest);
}

template <typename T>
void DrawExponential(const Draw& draw) {
  constexpr int kBatch = 256 / kLanes;
  const Philox philox(draw);
  const float scale = -1.0f / draw.lambd;
  Words threads{};
  for (int lane = 0; lane < kLanes; ++lane) threads[lane] = draw.first_thread + lane;
  for (uint32_t done = 0; done < draw.threads; done += kBatch * kLanes) {
    Words words[kBatch][kPhiloxWords];
    for (int i = 0; i < kBatch; i += 2) {
      philox.Generate(threads, words[i]);
      philox.Generate(threads + kLanes, words[i + 1]);
      threads += kPackElements;
    }
    for (int word = 0; word < draw.words; ++word) {
      char* out = static_cast<char*>(draw.out[word]) + done * T::kBytes;
      for (int i = 0; i < kBatch; i += 4, out += 2 * kPackElements * T::kBytes) {
        Floats samples[4];
        ASCEND_UNROLL for (int k = 0; k < 4; ++k) samples[k] = Sample<T>(words[i + k][word], scale);
        T::Store(out, {samples[0], samples[1]});
        T::Store(out + kPackElements * T::kBytes, {samples[2], samples[3]});
      }
    }
  }
}

}  // namespace
}  // namespace ascend_kernels::cpu
