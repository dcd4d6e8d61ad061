// The sampler on one core: for each of its rows the cut, and then the race.
#pragma once

#include "op_kernel/sample/mailbox.h"
#include "op_kernel/sample/race.h"

namespace ascend_kernels::sampling {

struct SampleAddresses {
  GM_ADDR tokens;
  GM_ADDR logprobs;
  GM_ADDR workspace;
  GM_ADDR logits;
  GM_ADDR columns[kColumns];
};

template <typename T>
class Sampler {
 public:
  __aicore__ inline Sampler(AscendC::TPipe& pipe, const SampleAddresses& addresses,
                            const SampleTiling& tiling)
      : addresses_(addresses),
        tiling_(tiling),
        scratch_(pipe, tiling.ub),
        mailbox_(scratch_.ub.At<uint32_t>(tiling.ub.mailbox)) {}

  __aicore__ inline void Run(AscendC::TPipe& pipe) {
    const Stage stage = tiling_.stage;
    const int32_t shares = stage == Stage::kSlices ? tiling_.slices : 1;
    const int64_t steps = TilesDealtToCore(tiling_.rows * shares);
    for (int64_t step = 0; step < steps; ++step) {
      const int64_t item = DealtTile(step), row = item / shares;
      const auto slice = static_cast<int32_t>(item - row * shares);
      const bool cuts = stage == Stage::kWhole || stage == Stage::kCut;
      RowState state = cuts ? CutRow(row) : mailbox_.Fetch<RowState>(StateOf(row));
      const bool in_row = state.cut.rest == Cut::kInRow;
      if (stage == Stage::kMerge) {
        if (in_row) MergeSlices(row, state.winner);
      } else if (in_row || (cuts && state.cut.rest == Cut::kListed)) {
        RunRace(row, slice, state);
      }
      if (stage == Stage::kCut) {
        mailbox_.Send(StateOf(row), state);
      } else if (stage != Stage::kSlices) {
        Report(row, state);
      } else if (in_row) {
        mailbox_.Send(WinnersOf(row)[slice * kWinnerWords], state.winner);
      }
    }
    scratch_.flags.Release(pipe);
  }

 private:
  static constexpr uint32_t kBlock = kBlockElements<uint32_t>;

  __aicore__ inline Global<T> RowOf(int64_t row) const {
    return GlobalAt<T>(addresses_.logits)[row * tiling_.row_stride];
  }

  __aicore__ inline Global<uint32_t> StateOf(int64_t row) const {
    const int64_t words = kRowStateWords + tiling_.slices * kWinnerWords;
    return GlobalAt<uint32_t>(addresses_.workspace)[row * words];
  }

  __aicore__ inline Global<uint32_t> WinnersOf(int64_t row) const {
    return StateOf(row)[kRowStateWords];
  }

  __aicore__ inline Global<uint32_t> Cell(uint32_t column, int64_t row) const {
    return GlobalAt<uint32_t>(
        addresses_.columns[column])[row * tiling_.columns[column].stride_words];
  }

  __aicore__ inline bool Has(uint32_t column) const { return tiling_.columns[column].words > 0; }

  template <typename Value>
  __aicore__ inline Value ValueOf(uint32_t column, Value otherwise) const {
    return Has(column) ? mailbox_.Read<Value>(column * kBlock) : otherwise;
  }

  __aicore__ inline RowState CutRow(int64_t row) {
    mailbox_.StartRequests();
    for (uint32_t column = 0; column < kColumns; ++column) {
      if (!Has(column)) continue;
      mailbox_.Request(column * kBlock, Cell(column, row), tiling_.columns[column].words);
    }
    mailbox_.AwaitRequests();
    const Filters& given = tiling_.filters;
    const Filters filters{ValueOf(kTemperature, given.temperature), ValueOf(kTopP, given.top_p),
                          ValueOf(kMinP, given.min_p),
                          tiling_.columns[kTopK].words == 1 ? int64_t{ValueOf(kTopK, int32_t{0})}
                                                            : ValueOf(kTopK, given.top_k)};
    const uint64_t seed = ValueOf(kSeed, tiling_.seed), offset = ValueOf(kOffset, uint64_t{0});
    const uint64_t counter = Has(kOffset) ? CounterAt(offset) : tiling_.counter;
    Passes<T> passes(scratch_, RowOf(row), tiling_.length);
    const Cut cut = CutFinder<Passes<T>>(passes).Find(filters, tiling_.with_logprobs != 0);
    if (Has(kOffset)) mailbox_.Send(Cell(kOffset, row), offset + AdvanceOf(tiling_.noise));
    return {seed, counter, cut, Unopposed(cut)};
  }

  __aicore__ inline void RunRace(int64_t row, int32_t slice, RowState& state) {
    int32_t begin = 0, end = 0;
    if (tiling_.stage == Stage::kSlices) {
      begin = slice * tiling_.slice_length;
      end = begin + static_cast<int32_t>(PieceLength(tiling_.length, tiling_.slice_length, slice));
      scratch_.list.Clear();
      scratch_.NumberPlaces(tiling_.ub.race_tiles.tile);
    } else if (state.cut.rest == Cut::kInRow) {
      // The leader runs first, since its score rules out most of a peaked row.
      scratch_.list.Assign(state.cut.leader);
      if (tiling_.stage == Stage::kWhole) end = tiling_.length;
    }
    Race<T>(scratch_, RowOf(row), state, tiling_.noise, Has(kSeed) ? 0 : row * tiling_.length)
        .Run(begin, end);
  }

  __aicore__ inline void MergeSlices(int64_t row, Winner& winner) {
    const auto words = static_cast<uint32_t>(tiling_.slices) * kWinnerWords;
    mailbox_.StartRequests();
    mailbox_.Request(0, WinnersOf(row), words);
    mailbox_.AwaitRequests();
    for (uint32_t at = 0; at < words; at += kWinnerWords) {
      if (mailbox_.Read<float>(at) < winner.score) continue;
      const Winner rival = mailbox_.Read<Winner>(at);
      if (Beats(rival, winner)) winner = rival;
    }
  }

  __aicore__ inline void Report(int64_t row, const RowState& state) {
    const Token& token = state.winner.token;
    mailbox_.Send(GlobalAt<uint32_t>(addresses_.tokens)[2 * row], int64_t{token.index});
    mailbox_.Send(GlobalAt<uint32_t>(addresses_.logprobs)[row], LogProbability(state.cut, token));
  }

  const SampleAddresses& addresses_;
  const SampleTiling& tiling_;
  Scratch scratch_;
  Mailbox mailbox_;
};

template <DType kType>
__aicore__ inline void RunSample(const SampleAddresses& addresses, const SampleTiling& tiling) {
  RunUnpipelined<Sampler<Element<kType>>>(addresses, tiling);
}

}  // namespace ascend_kernels::sampling
