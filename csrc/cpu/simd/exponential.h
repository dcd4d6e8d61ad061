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
      keys_[round][0] = Longs{} + (static_cast<uint32_t>(draw.seed) + round * 0x9e3779b9u);
      keys_[round][1] = Longs{} + (static_cast<uint32_t>(draw.seed >> 32) + round * 0xbb67ae85u);
    }
  }

  ASCEND_INLINE void Generate(Words threads, Words* words) const {
    Longs even[kPhiloxWords], odd[kPhiloxWords];
    Encrypt(Longs(threads), even);
    Encrypt(Longs(threads) >> 32, odd);
    ASCEND_UNROLL for (int word = 0; word < kPhiloxWords; ++word) {
      words[word] = Words((even[word] & 0xffffffffu) | odd[word] << 32);
    }
  }

 private:
  static constexpr uint32_t kRounds = 10;

  // A word lives in the low half of a 64-bit lane, where a product leaves it with no shuffle.
  ASCEND_INLINE void Encrypt(Longs threads, Longs* state) const {
    state[0] = Longs{} + counter_;
    state[1] = Longs{} + (counter_ >> 32);
    state[2] = threads;
    state[3] = Longs{};
    ASCEND_UNROLL for (uint32_t round = 0; round < kRounds; ++round) {
      const Longs first = MultiplyLow(state[0], 0xd2511f53u);
      const Longs second = MultiplyLow(state[2], 0xcd9e8d57u);
      state[0] = second >> 32 ^ (state[1] ^ keys_[round][0]);
      state[1] = second;
      state[2] = first >> 32 ^ (state[3] ^ keys_[round][1]);
      state[3] = first;
    }
  }

  Longs keys_[kRounds][2];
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
