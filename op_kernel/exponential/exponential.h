// Exponential variates from the same Philox words as Tensor.exponential_ uses on a CUDA GPU.
#pragma once

#include "op_kernel/common/fresh_reader.h"
#include "op_kernel/common/philox.h"
#include "op_kernel/common/pipeline.h"
#include "op_kernel/common/row_copy.h"
#include "op_kernel/exponential/exponential_tiling.h"

namespace ascend_kernels {

// The counter at an offset of RowGenerators. Their owner writes those on the device, where the host
// could not check them without waiting. CUDA refuses an offset that lies inside a counter.
__aicore__ inline uint64_t CounterAt(uint64_t offset) {
  if (offset % kPhiloxWords != 0) AscendC::Trap();
  return offset / kPhiloxWords;
}

// out = -ln(u) / lambd with u = (word + 1/2) / 2^32, never 0. `word` is lost.
ASCEND_FORMULA void ExponentialFromWord(lanes::Floats& out, lanes::Words& word, lanes::Floats& even,
                                        lanes::Floats& odd, float scale, float smallest,
                                        lanes::Extent& n) {
  // There is no unsigned conversion: a word is its signed value plus 2^32 times its top bit.
  lanes::ToFloat(even, word, n);
  lanes::ShiftRight(word, word, 31, n);
  lanes::ToFloat(odd, word, n);
  lanes::Axpy(odd, even, 0x1p-32f, n);
  lanes::Adds(odd, odd, 0x1p-33f, n);
  lanes::Ln(odd, odd, n);
  lanes::Mins(odd, odd, -0x1p-24f, n);  // CUDA's value where u rounds to 1.
  lanes::Muls(odd, odd, scale, n);
  lanes::Maxs(out, odd, smallest, n);
}

#if ASCEND_IS_950

__simd_vf__ inline void PhiloxLoop(__ubuf__ uint32_t* out0, __ubuf__ uint32_t* out1,
                                   __ubuf__ uint32_t* out2, __ubuf__ uint32_t* out3,
                                   int32_t first_thread, uint32_t key0, uint32_t key1,
                                   uint32_t round0_word0, uint32_t round1_word0,
                                   uint32_t round1_word2, uint32_t round2_word0, uint16_t repeats) {
  namespace reg = lanes::reg;
  const PhiloxScalars scalars{key0, key1, round0_word0, round1_word0, round1_word2, round2_word0};
  lanes::Words w0, w1, w2, w3;
  lanes::WordTemps temps;
  lanes::Extent all = reg::CreateMask<uint32_t, reg::MaskPattern::ALL>();
  for (uint16_t i = 0; i < repeats; ++i) {
    reg::Arange(reinterpret_cast<reg::RegTensor<int32_t>&>(w0),
                first_thread + static_cast<int32_t>(i * kLanes));
    Philox(w0, w1, w2, w3, scalars, temps, all);
    reg::StoreAlign(out0 + i * kLanes, w0, all);
    reg::StoreAlign(out1 + i * kLanes, w1, all);
    reg::StoreAlign(out2 + i * kLanes, w2, all);
    reg::StoreAlign(out3 + i * kLanes, w3, all);
  }
}

template <typename T>
__simd_vf__ inline void ExponentialLoop(__ubuf__ T* out, __ubuf__ uint32_t* words, float scale,
                                        float smallest, uint16_t repeats) {
  lanes::Words word;
  lanes::Floats result, even, odd;
  lanes::Extent all = lanes::reg::CreateMask<float, lanes::reg::MaskPattern::ALL>();
  for (uint16_t i = 0; i < repeats; ++i) {
    lanes::reg::LoadAlign(word, words + i * kLanes);
    ExponentialFromWord(result, word, even, odd, scale, smallest, all);
    lanes::StoreFloats(out + i * kLanes, result, all);
  }
}

#endif

struct ExponentialAddresses {
  GM_ADDR out;
  GM_ADDR states;
};

// A step is one word of a tile; the first of the four also draws the tile.
template <typename T>
class Exponential {
 public:
  __aicore__ inline Exponential(AscendC::TPipe& pipe, const ExponentialAddresses& at,
                                const ExponentialTiling& tiling)
      : tiling_(tiling),
        ub_(pipe, tiling.ub.total),
        out_(GlobalAt<T>(at.out)),
        states_(at.states) {}

  __aicore__ inline int64_t Steps() const { return TilesDealtToCore(tiling_.tiles) * kPhiloxWords; }

  __aicore__ inline void Load(int64_t /*step*/, uint32_t /*slot*/) {}

  __aicore__ inline void Prepare() {
#if !ASCEND_IS_950
    AscendC::CreateVecIndex(ub_.At<int32_t>(tiling_.ub.ramp), int32_t{0}, kLanes);
    VectorBarrier();
#endif
  }

  __aicore__ inline void Compute(int64_t step, uint32_t slot) {
    const int64_t dealt = DealtTile(step / kPhiloxWords);
    const int64_t row = dealt / tiling_.tiles_per_row, tile = dealt - row * tiling_.tiles_per_row;
    const auto word = static_cast<uint32_t>(step % kPhiloxWords);
    const int64_t draw = tile / tiling_.tiles_per_draw;
    const int64_t piece = tile - draw * tiling_.tiles_per_draw;
    const int64_t first_thread = piece * tiling_.tile_threads;
    first_element_ = (draw * kPhiloxWords + word) * tiling_.threads + first_thread;
    count_ = 0;
    if (first_element_ >= tiling_.elements) return;
    count_ = PieceLength(tiling_.elements - first_element_,
                         PieceLength(tiling_.threads, tiling_.tile_threads, piece), 0);
    first_element_ += row * tiling_.elements;
    const uint32_t repeats = StepsToCover(count_, kLanes);
    if (word == 0) {
      Draw(ScalarsOf(row, static_cast<uint64_t>(draw)), static_cast<int32_t>(first_thread),
           repeats);
    }
    Convert(ub_.At<T>(tiling_.ub.slots[slot]), Words(word), repeats);
  }

  __aicore__ inline void Store(int64_t /*step*/, uint32_t slot) {
    if (count_ == 0) return;
    CopyRows<Direction::kStore>(ub_.At<T>(tiling_.ub.slots[slot]), out_[first_element_], count_,
                                Rows{1, 0, 0});
  }

 private:
  __aicore__ inline PhiloxScalars ScalarsOf(int64_t row, uint64_t draw) {
    if (tiling_.state_rows == 0) return FoldFirstRounds(tiling_.seed, tiling_.first_counter + draw);
    const uint64_t offset = offsets_.Read<uint64_t>(states_, tiling_.state_rows + row);
    return FoldFirstRounds(seeds_.Read<uint64_t>(states_, row), CounterAt(offset) + draw);
  }

  __aicore__ inline Local<uint32_t> Words(uint32_t word) {
    return ub_.At<uint32_t>(tiling_.ub.words[word]);
  }

#if ASCEND_IS_950
  __aicore__ inline void Draw(const PhiloxScalars& s, int32_t first_thread, uint32_t repeats) {
    using lanes::AddressOf;
    asc_vf_call<PhiloxLoop>(AddressOf(Words(0)), AddressOf(Words(1)), AddressOf(Words(2)),
                            AddressOf(Words(3)), first_thread, s.key0, s.key1, s.round0_word0,
                            s.round1_word0, s.round1_word2, s.round2_word0,
                            static_cast<uint16_t>(repeats));
  }

  __aicore__ inline void Convert(const Local<T>& out, Local<uint32_t> words, uint32_t repeats) {
    asc_vf_call<ExponentialLoop<T>>(lanes::AddressOf(out), lanes::AddressOf(words), tiling_.scale,
                                    tiling_.smallest, static_cast<uint16_t>(repeats));
  }
#else
  __aicore__ inline void Draw(const PhiloxScalars& scalars, int32_t first_thread,
                              uint32_t repeats) {
    const ExponentialBuffers& at = tiling_.ub;
    lanes::Extent extent{static_cast<int32_t>(repeats * kLanes), {}};
    lanes::WordTemps temps{ub_.At<uint32_t>(at.odd_temps[0]), ub_.At<uint32_t>(at.odd_temps[1]),
                           ub_.At<uint32_t>(at.even_temp)};
    lanes::Words w0 = Words(0), w1 = Words(1), w2 = Words(2), w3 = Words(3);
    AscendC::Adds(lanes::Signed(w0), ub_.At<int32_t>(at.ramp), first_thread,
                  static_cast<int32_t>(kLanes));
    VectorBarrier();
    ExtendRamp(lanes::Signed(w0), kLanes, repeats * kLanes, 1);
    Philox(w0, w1, w2, w3, scalars, temps, extent);
  }

  __aicore__ inline void Convert(const Local<T>& out, Local<uint32_t> words, uint32_t repeats) {
    lanes::Extent extent{static_cast<int32_t>(repeats * kLanes), {}};
    lanes::Floats even = ub_.At<float>(tiling_.ub.even_temp);
    lanes::Floats odd = ub_.At<float>(tiling_.ub.odd_temps[0]);
    lanes::Floats result = ResultFor(out, odd);
    ExponentialFromWord(result, words, even, odd, tiling_.scale, tiling_.smallest, extent);
    Narrow(out, result, repeats * kLanes);
    VectorBarrier();
  }
#endif

  const ExponentialTiling& tiling_;
  Ub ub_;
  Global<T> out_;
  GM_ADDR states_;
  FreshReader seeds_, offsets_;
  int64_t first_element_ = 0;  // Of the step last computed, which is the next to be stored.
  uint32_t count_ = 0;
};

template <DType kType>
__aicore__ inline void RunExponential(const ExponentialAddresses& at,
                                      const ExponentialTiling& tiling) {
  RunKernel<Exponential<Element<kType>>>(at, tiling);
}

}  // namespace ascend_kernels
