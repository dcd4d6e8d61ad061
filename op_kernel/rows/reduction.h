// Finishes a stage's accumulators, in a tree that depends on nothing but the row's length, so that
// a row's result does not depend on its batch. The stage itself has reduced each block of 8 terms.
// Further levels follow, until one result is left.
#pragma once

#include "op_kernel/rows/strided_calls.h"

namespace ascend_kernels::rows {

// What is left when each kWidth of `terms`, 8 or 64, have become one. A row has whole blocks.
template <uint32_t kWidth = kFloatsPerBlock>
__aicore__ inline Shape ResultsOf(const Shape& terms) {
  const uint32_t results = StepsToCover(terms.cols, kWidth);
  return {terms.rows, results, PadToBlock<float>(results)};
}

// One call of such a level. The rows of `dst` start `dst_pitch` apart.
template <Source kSource, uint32_t kWidth>
__aicore__ inline void Reduce(const Local<float>& dst, uint32_t dst_pitch, const Local<float>& src,
                              const StridedCalls& call) {
  const Local<float> to = dst[call.row * dst_pitch + call.col / kWidth];
  const Local<float> from = src[call.row * call.shape.pitch + call.col];
  const auto lanes = static_cast<int32_t>(call.Lanes()),
             repeats = static_cast<int32_t>(call.Repeats());
  // Its unit is the results of one repeat.
  const auto to_step = static_cast<int32_t>(call.shape.goes_down ? dst_pitch * kWidth / kLanes : 1);
  const auto from_step = static_cast<int32_t>(call.repeat_blocks);
  if constexpr (kWidth == kLanes && kSource == Source::kSum) {
    AscendC::WholeReduceSum(to, from, lanes, repeats, to_step, 1, from_step);
  } else if constexpr (kWidth == kLanes) {
    AscendC::WholeReduceMax(to, from, lanes, repeats, to_step, 1, from_step,
                            AscendC::ReduceOrder::ORDER_ONLY_VALUE);
  } else if constexpr (kSource == Source::kSum) {
    AscendC::BlockReduceSum(to, from, repeats, lanes, to_step, 1, from_step);
  } else {
    AscendC::BlockReduceMax(to, from, repeats, lanes, to_step, 1, from_step);
  }
}

// The first level. The caller puts a barrier after it.
template <Source kSource>
__aicore__ inline void ReduceBlocks(const Local<float>& dst, uint32_t dst_pitch,
                                    const Local<float>& src, const Shape& shape) {
  // Rows of whole repeats continue each other, and so do their results.
  const bool joined = shape.cols == shape.pitch && shape.cols == dst_pitch * kFloatsPerBlock;
  StridedCalls call(joined ? Shape{1, shape.rows * shape.cols, 0} : shape);
  do {
    Reduce<kSource, kFloatsPerBlock>(dst, dst_pitch, src, call);
  } while (call.Next());
}

template <typename Program>
class Reduction {
 public:
  __aicore__ inline explicit Reduction(Job& job) : job_(job), tiling_(job.tiling) {}

  // From the block results of a row's only part, or of a merge, to the row's values.
  template <uint32_t kStage>
  __aicore__ inline void ToValues(const Step& step, const Shape& terms) {
    Finish<kStage, true, false>(step, Blocks(terms));
  }

  // The same to the part's place among the results. A later stage needs them as values too.
  template <uint32_t kStage>
  __aicore__ inline void ToPartResults(const Step& step, const Shape& terms) {
    if constexpr (!kHasTwoStages) {
      // Parts of any width then give the same tree.
      if (tiling_.result_cols == kGroupCols) {
        return Shorten<kStage>(Parts(step, step.col / kGroupCols, terms.rows), Blocks(terms));
      }
    }
    Finish<kStage, kHasTwoStages && kStage == kStage0, true>(step, Blocks(terms));
  }

  // The merge of a program that has one stage.
  __aicore__ inline void PartResultsToValues(const Step& step, const Shape& parts) {
    Finish<kStage0, true, false>(step, Parts(step, 0, parts.rows));
  }

 private:
  static constexpr Declaration kProgram = kDeclared<Program>;
  static constexpr bool kHasTwoStages = (kProgram.functions & kStage1) != 0;
  // Of the levels between the first and the last. The 910B reduces blocks seven times as fast as
  // whole repeats, but a program of one stage needs a level that ends at kGroupCols.
  static constexpr uint32_t kWidth = kHasTwoStages && !ASCEND_IS_950 ? kFloatsPerBlock : kLanes;

  // What a level reads or writes. The stage's accumulators lie `step` apart.
  struct Results {
    Local<float> first;
    uint32_t step;
    Shape shape;
  };

  __aicore__ inline Results Blocks(const Shape& terms) {
    return {job_.At(tiling_.ub.block_results), tiling_.block_results_step, ResultsOf(terms)};
  }
  __aicore__ inline Results Parts(const Step& step, uint32_t first, uint32_t rows) {
    return {job_.PartResults(0, step)[first],
            tiling_.tile_rows * tiling_.result_pitch,
            {rows, tiling_.results, tiling_.result_pitch}};
  }

  template <uint32_t kStage, bool kToValues, bool kToParts>
  __aicore__ inline void Finish(const Step& step, Results from) {
    Results to{job_.At(tiling_.ub.group_results), tiling_.group_results_step, {}};
    while (from.shape.cols > kLanes) {
      to.shape = ResultsOf<kWidth>(from.shape);
      Shorten<kStage>(to, from);
      const Results spent = from;
      from = to, to = spent;
    }
    from.shape.goes_down = true;
    LastLevel<kStage, kToValues, kToParts>(step, from, StridedCalls(from.shape));
    VectorBarrier();
  }

  // A call may write into the same block as the one before it.
  template <uint32_t kStage>
  __aicore__ inline void Shorten(const Results& to, Results from) {
    Shape& shape = from.shape;
    shape.goes_down = shape.rows * kLanes >= shape.cols && shape.pitch <= kWidestStride;
    StridedCalls call(shape);
    do {
      InnerLevel<kStage>(to, from, call);
      VectorBarrier();
    } while (call.Next());
  }

  template <uint32_t kStage, uint32_t k>
  static constexpr bool kAccumulates =
      kProgram.values[k].from == kStage &&
      (kProgram.values[k].source == Source::kSum || kProgram.values[k].source == Source::kMaximum);

  // These two make one call for each of the stage's accumulators.
  template <uint32_t kStage, uint32_t k = 0>
  __aicore__ inline void InnerLevel(const Results& to, const Results& from,
                                    const StridedCalls& call) {
    if constexpr (k < kProgram.value_count) {
      if constexpr (kAccumulates<kStage, k>) {
        constexpr uint32_t kPlace = kProgram.place_in_stage[k];
        Reduce<kProgram.values[k].source, kWidth>(to.first[kPlace * to.step], to.shape.pitch,
                                                  from.first[kPlace * from.step], call);
      }
      InnerLevel<kStage, k + 1>(to, from, call);
    }
  }

  template <uint32_t kStage, bool kToValues, bool kToParts, uint32_t k = 0>
  __aicore__ inline void LastLevel(const Step& step, const Results& from,
                                   const StridedCalls& call) {
    if constexpr (k < kProgram.value_count) {
      if constexpr (kAccumulates<kStage, k>) {
        constexpr Source kSource = kProgram.values[k].source;
        constexpr uint32_t kPlace = kProgram.place_in_stage[k], kNumber = kProgram.accumulator[k];
        const Local<float> src = from.first[kPlace * from.step];
        if constexpr (kToValues) Reduce<kSource, kLanes>(job_.Value(k, step), 1, src, call);
        if constexpr (kToParts) {
          Reduce<kSource, kLanes>(job_.PartResults(kNumber, step)[step.col / tiling_.part_cols],
                                  tiling_.result_pitch, src, call);
        }
      }
      LastLevel<kStage, kToValues, kToParts, k + 1>(step, from, call);
    }
  }

  Job& job_;
  const Tiling& tiling_;
};

}  // namespace ascend_kernels::rows
