#include "csrc/cpu/sample.h"

#include "csrc/cpu/parallel.h"
#include "csrc/cpu/sample_passes.h"

namespace ascend_kernels::cpu {
namespace {

using namespace sampling;

template <typename Value>
Value& At(Tensor column, int64_t row) {
  return reinterpret_cast<Value*>(column.address)[row * column.strides[0]];
}

template <typename Value>
Value ValueOf(const SampleCall& call, Column column, int64_t row, Value otherwise) {
  return call.columns[column] ? At<Value>(*call.columns[column], row) : otherwise;
}

Filters FiltersOf(const SampleCall& call, int64_t row) {
  const Filters& given = call.filters;
  const bool is_narrow = call.columns[kTopK] && call.columns[kTopK]->dtype == DType::kInt32;
  return {
      ValueOf(call, kTemperature, row, given.temperature), ValueOf(call, kTopP, row, given.top_p),
      ValueOf(call, kMinP, row, given.min_p),
      is_narrow ? ValueOf<int32_t>(call, kTopK, row, 0) : ValueOf(call, kTopK, row, given.top_k)};
}

struct Race {
  const SampleKernels& kernels;
  NoiseLayout layout;
  int64_t first_element;  // Of the draw: the row's first token.
  RowState state;

  void Run(SamplePasses& passes) {
    TokenList& list = passes.list();
    if (state.cut.rest == Cut::kListed) return RunList(list);
    // The leader runs first, since its score rules out most of a peaked row.
    list.count = 1;
    list.logits[0] = state.cut.leader.logit;
    list.indices[0] = state.cut.leader.index;
    RunList(list);
    for (int32_t next = 0; next < passes.length(); RunList(list)) {
      next = passes.ListFrom(next, {state.cut.floor, kLargest});
    }
  }

  void RunList(const TokenList& list) {
    const Cut& cut = state.cut;
    alignas(64) float scores[kSampleCapacity];
    for (int32_t begin = 0, end = 0; begin < list.count; begin = end) {
      const int32_t index = list.indices[begin];
      const NoiseRun run = RunAt(layout, first_element + index);
      end = static_cast<int32_t>(
          std::lower_bound(list.indices + begin, list.indices + list.count, index + run.length) -
          list.indices);
      const NoiseSource source{state.seed, state.counter + static_cast<uint64_t>(run.counter),
                               static_cast<int32_t>(run.thread - index), run.word};
      kernels.score(list, begin, end, WeightingOf(cut.scale), source, scores);
      for (int32_t i = begin; i < end; ++i) {
        const Winner rival{scores[i], {list.logits[i], list.indices[i]}};
        if (Beats(rival, state.winner) && Keeps(cut, rival.token)) state.winner = rival;
      }
    }
    DropTheHopeless(state.cut, state.winner);
  }

  static bool Keeps(const Cut& cut, const Token& token) {
    return token.logit > cut.floor || (token.logit == cut.floor && token.index >= cut.first_equal);
  }
};

}  // namespace

void Sample(Tensor tokens, Tensor logprobs, const SampleCall& call, uint64_t seed, uint64_t counter,
            int threads) {
  const TensorView& logits = call.logits;
  const auto& for_row = KernelsFor<SampleKernels>(logits.dtype);
  const auto& for_others = KernelsFor<SampleKernels>(DType::kFloat32);
  const int64_t length = logits.sizes[1],
                row_bytes = logits.strides[0] * ElementBytes(logits.dtype);
  ParallelFor(logits.sizes[0], logits.Elements(), threads, [&](int64_t begin, int64_t end) {
    for (int64_t row = begin; row < end; ++row) {
      const char* data = reinterpret_cast<const char*>(logits.address) + row * row_bytes;
      SamplePasses passes({data, static_cast<int32_t>(length)}, for_row, for_others);
      const Cut cut = CutFinder(passes).Find(FiltersOf(call, row), call.with_logprobs);
      Race race{for_others, call.Noise(), row * length, {seed, counter, cut, Unopposed(cut)}};
      if (call.columns[kSeed]) {
        uint64_t* offset = &At<uint64_t>(*call.columns[kOffset], row);
        race.first_element = 0;
        race.state.seed = At<uint64_t>(*call.columns[kSeed], row);
        race.state.counter =
            __atomic_fetch_add(offset, AdvanceOf(race.layout), __ATOMIC_RELAXED) / 4;
      }
      if (cut.rest != Cut::kNone) race.Run(passes);
      At<int64_t>(tokens, row) = race.state.winner.token.index;
      At<float>(logprobs, row) = LogProbability(cut, race.state.winner.token);
    }
  });
}

}  // namespace ascend_kernels::cpu
