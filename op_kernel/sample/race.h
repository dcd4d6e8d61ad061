// Draws noise for the tokens that can still win, a shortlist at a time, and keeps the best.
#pragma once

#include "op_kernel/exponential/exponential.h"
#include "op_kernel/sample/passes.h"

namespace ascend_kernels::sampling {

#if ASCEND_IS_950

__simd_vf__ inline void PhiloxOfThreadsLoop(__ubuf__ uint32_t* words0, __ubuf__ uint32_t* words1,
                                            __ubuf__ uint32_t* words2, __ubuf__ uint32_t* words3,
                                            __ubuf__ uint32_t* threads, uint32_t key0,
                                            uint32_t key1, uint32_t round0_word0,
                                            uint32_t round1_word0, uint32_t round1_word2,
                                            uint32_t round2_word0, uint16_t repeats) {
  namespace reg = lanes::reg;
  const PhiloxScalars scalars{key0, key1, round0_word0, round1_word0, round1_word2, round2_word0};
  lanes::Words w0, w1, w2, w3;
  lanes::WordTemps temps;
  lanes::Extent all = reg::CreateMask<uint32_t, reg::MaskPattern::ALL>();
  for (uint16_t i = 0; i < repeats; ++i) {
    reg::LoadAlign(w0, threads + i * kLanes);
    Philox(w0, w1, w2, w3, scalars, temps, all);
    reg::StoreAlign(words0 + i * kLanes, w0, all);
    reg::StoreAlign(words1 + i * kLanes, w1, all);
    reg::StoreAlign(words2 + i * kLanes, w2, all);
    reg::StoreAlign(words3 + i * kLanes, w3, all);
  }
}

#endif

template <typename T>
class Race {
 public:
  // The row's first token is element `first_element` of the draw.
  __aicore__ inline Race(Scratch& scratch, const Global<T>& row, RowState& state,
                         const NoiseLayout& layout, int64_t first_element)
      : scratch_(scratch),
        list_(scratch.list),
        tiles_(scratch.ub, scratch.at.race_tiles, scratch.flags, row),
        state_(state),
        layout_(layout),
        first_element_(first_element) {}

  // Runs the shortlist as it stands, and then the row's tokens from `begin` to `end`.
  __aicore__ inline void Run(int32_t begin, int32_t end) {
    tiles_.Open(begin, end);
    uint32_t waiting = 0;  // Picked from the current tile, and not yet listed.
    bool exact = false;    // Whether the cut keeps all that is listed.
    do {
      if (list_.count() > 0 && !exact) {
        list_.Apply(state_.cut, scratch_.marks, Buffer<float>(0), Buffer<int32_t>(1));
      }
      const bool unopposed = state_.cut.rest == Cut::kListed && list_.count() == 1;
      if (list_.count() > 0 && !unopposed) RunList();
      list_.Clear();
      list_.Append(tiles_, waiting);
      waiting = 0;
      exact = state_.cut.first_equal == 0;
      while (waiting == 0 && tiles_.Next()) {
        scratch_.marks.Where(tiles_.logits(), CMPMODE::GE, state_.cut.floor, tiles_.count());
        const uint32_t picked = scratch_.PickMarked(tiles_);
        if (!list_.Append(tiles_, picked)) waiting = picked;
      }
    } while (list_.count() > 0);
  }

 private:
  template <typename Word>
  __aicore__ inline Local<Word> Buffer(uint32_t word) {
    return scratch_.ub.At<Word>(scratch_.at.words[word]);
  }

  __aicore__ inline void RunList() {
    const int32_t first = ReadBack(list_.indices(), 0);
    const int32_t last = ReadBack(list_.indices(), list_.count() - 1);
    const uint32_t count = list_.lanes();
    const Floats scores = Buffer<float>(0);
    for (int64_t index = first; index <= last;) {
      const NoiseRun run = RunAt(layout_, first_element_ + index);
      const Floats noise = Draw(run, static_cast<int32_t>(run.thread - index));
      AscendC::Ln(noise, noise, static_cast<int32_t>(count));
      ScaleLogits(scores, list_.logits(), state_.cut.scale, count);
      AscendC::Sub(scores, scores, noise, static_cast<int32_t>(count));
      VectorBarrier();
      const int64_t end = index + run.length <= last ? index + run.length : last + 1;
      if (index > first || end <= last) {  // Other tokens have had the wrong noise.
        const Floats indices = list_.IndicesAsFloats(noise);
        scratch_.marks.Where(indices, CMPMODE::GE, static_cast<float>(index), count);
        scratch_.marks.AndWhere(indices, CMPMODE::LT, static_cast<float>(end));
        scratch_.marks.Choose(scores, scores, -kInfinity);
      }
      Enter(scores);
      index = end;
    }
    DropTheHopeless(state_.cut, state_.winner);
  }

  __aicore__ inline void Enter(const Floats& scores) {
    const float score = scratch_.reducer.Largest(scores, list_.lanes());
    if (score < state_.winner.score) return;
    const uint32_t place = scratch_.reducer.PlaceOfLargest(scores);
    const Winner rival{score, {ReadBack(list_.logits(), place), ReadBack(list_.indices(), place)}};
    if (Beats(rival, state_.winner)) state_.winner = rival;
  }

  // The noise of each listed token, if its thread is its index plus `shift`.
  __aicore__ inline Floats Draw(const NoiseRun& run, int32_t shift) {
    const SampleBuffers& at = scratch_.at;
    const auto count = static_cast<int32_t>(list_.lanes());
    const PhiloxScalars s =
        FoldFirstRounds(state_.seed, state_.counter + static_cast<uint64_t>(run.counter));
    Local<uint32_t> word = Buffer<uint32_t>(run.word);
    Floats noise = scratch_.ub.At<float>(at.odd_temps[0]);
#if ASCEND_IS_950
    using lanes::AddressOf;
    const auto repeats = static_cast<uint16_t>(count / kLanes);
    const Local<uint32_t> threads = scratch_.ub.At<uint32_t>(at.even_temp);
    AscendC::Adds(threads.ReinterpretCast<int32_t>(), list_.indices(), shift, count);
    asc_vf_call<PhiloxOfThreadsLoop>(AddressOf(Buffer<uint32_t>(0)), AddressOf(Buffer<uint32_t>(1)),
                                     AddressOf(Buffer<uint32_t>(2)), AddressOf(Buffer<uint32_t>(3)),
                                     AddressOf(threads), s.key0, s.key1, s.round0_word0,
                                     s.round1_word0, s.round1_word2, s.round2_word0, repeats);
    asc_vf_call<ExponentialLoop<float>>(AddressOf(noise), AddressOf(word), -1.0f, 0.0f, repeats);
#else
    lanes::Extent extent{count, {}};
    lanes::WordTemps temps{scratch_.ub.At<uint32_t>(at.odd_temps[0]),
                           scratch_.ub.At<uint32_t>(at.odd_temps[1]),
                           scratch_.ub.At<uint32_t>(at.even_temp)};
    lanes::Words w0 = Buffer<uint32_t>(0), w1 = Buffer<uint32_t>(1), w2 = Buffer<uint32_t>(2),
                 w3 = Buffer<uint32_t>(3);
    AscendC::Adds(lanes::Signed(w0), list_.indices(), shift, count);
    VectorBarrier();
    Philox(w0, w1, w2, w3, s, temps, extent);
    Floats even = scratch_.ub.At<float>(at.even_temp);
    ExponentialFromWord(noise, word, even, noise, -1.0f, 0.0f, extent);
#endif
    return noise;
  }

  Scratch& scratch_;
  Shortlist& list_;
  Tiles<T> tiles_;
  RowState& state_;
  const NoiseLayout& layout_;
  int64_t first_element_;
};

}  // namespace ascend_kernels::sampling
