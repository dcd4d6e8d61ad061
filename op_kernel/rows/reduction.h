// Finishes a stage's accumulators, in a tree that depends on nothing but the row's length, so that
// a row's result does not depend on its batch. The stage itself has reduced each block of 8 terms.
// Groups of 64 results follow, until one is left.
#pragma once

#include "op_kernel/rows/strided_calls.h"

namespace ascend_kernels::rows {

// The results of the blocks of `terms`. A row has whole repeats' worth of them.
__aicore__ inline Shape BlockResultsOf(const Shape& terms) {
  return {terms.rows, StepsToCover(terms.cols, kFloatsPerBlock),
          StepsToCover(terms.cols, kLanes) * kFloatsPerBlock};
}

__aicore__ inline Shape GroupResultsOf(const Shape& terms) {
  const uint32_t groups = StepsToCover(terms.cols, kLanes);
  return {terms.rows, groups, PadToBlock<float>(groups)};
}

// Reduces each 8 columns of `src` to one of `dst`. The caller puts a barrier after it.
template <Source kSource>
__aicore__ inline void ReduceBlocks(const Local<float>& dst, uint32_t dst_pitch,
                                    const Local<float>& src, const Shape& given) {
  // Rows of whole repeats continue each other, and so do their results.
  const bool joined = given.cols == given.pitch && given.cols == dst_pitch * kFloatsPerBlock;
  const Shape shape = joined ? Shape{1, given.rows * given.cols, 0} : given;
  const auto to_step = static_cast<int32_t>(shape.goes_down ? dst_pitch / kFloatsPerBlock : 1);
  StridedCalls call(shape);
  do {
    const Local<float> to = dst[call.row * dst_pitch + call.col / kFloatsPerBlock];
    const Local<float> from = src[call.row * shape.pitch + call.col];
    const auto lanes = static_cast<int32_t>(call.Lanes()),
               repeats = static_cast<int32_t>(call.Repeats());
    const auto from_step = static_cast<int32_t>(call.repeat_blocks);
    if constexpr (kSource == Source::kSum) {
      AscendC::BlockReduceSum(to, from, repeats, lanes, to_step, 1, from_step);
    } else {
      AscendC::BlockReduceMax(to, from, repeats, lanes, to_step, 1, from_step);
    }
  } while (call.Next());
}

// What a level of the tree reads or writes, for each accumulator.
enum class Level { kBlocks, kGroups, kParts, kValues };

template <typename Program>
class Reduction {
 public:
  __aicore__ inline explicit Reduction(Job& job) : job_(job), tiling_(job.tiling) {}

  // From the block results of a row's only part, or of a merge, to the row's values.
  template <uint32_t kStage>
  __aicore__ inline void ToValues(const Step& step, const Shape& terms) {
    Finish<kStage, Level::kBlocks, true, false>(step, BlockResultsOf(terms));
  }

  // The same to the part's place among the results. A later stage needs them as values too.
  template <uint32_t kStage>
  __aicore__ inline void ToPartResults(const Step& step, const Shape& terms) {
    if (tiling_.result_cols == kGroupCols) {
      // Parts of any width then give the same tree.
      return Reduce<kStage, Level::kBlocks, Level::kParts>(
          step, BlockResultsOf(terms), step.col / kGroupCols, tiling_.result_pitch);
    }
    constexpr bool kHasLaterStage = kStage == kStage0 && (kProgram.functions & kStage1) != 0;
    Finish<kStage, Level::kBlocks, kHasLaterStage, true>(step, BlockResultsOf(terms));
  }

  // The merge of a program that has one stage.
  __aicore__ inline void PartResultsToValues(const Step& step, const Shape& parts) {
    Finish<kStage0, Level::kParts, true, false>(step, parts);
  }

 private:
  static constexpr Declaration kProgram = kDeclared<Program>;

  template <uint32_t kStage, Level kFrom, bool kToValues, bool kToParts>
  __aicore__ inline void Finish(const Step& step, const Shape& shape) {
    if (shape.cols <= kLanes) return LastLevel<kStage, kFrom, kToValues, kToParts>(step, shape);
    const Shape groups = GroupResultsOf(shape);
    Reduce<kStage, kFrom, Level::kGroups>(step, shape, 0, groups.pitch);
    LastLevel<kStage, Level::kGroups, kToValues, kToParts>(step, groups);
  }

  // Rows of at most 64 results take one call.
  template <uint32_t kStage, Level kFrom, bool kToValues, bool kToParts>
  __aicore__ inline void LastLevel(const Step& step, const Shape& shape) {
    const StridedCalls call({shape.rows, shape.cols, shape.pitch, true});
    if constexpr (kToValues) Call<kStage, kFrom, Level::kValues>(step, call, 0, 1);
    if constexpr (kToParts) {
      Call<kStage, kFrom, Level::kParts>(step, call, step.col / tiling_.part_cols,
                                         tiling_.result_pitch);
    }
    VectorBarrier();
  }

  // Reduces each 64 columns to one. A call may write into the same block as the one before it.
  template <uint32_t kStage, Level kFrom, Level kTo>
  __aicore__ inline void Reduce(const Step& step, Shape shape, uint32_t first, uint32_t pitch) {
    shape.goes_down = shape.rows * kLanes >= shape.cols && shape.pitch <= kWidestStride;
    StridedCalls call(shape);
    do {
      Call<kStage, kFrom, kTo>(step, call, first + call.row * pitch + call.col / kLanes,
                               shape.goes_down ? pitch : 1);
      VectorBarrier();
    } while (call.Next());
  }

  // Makes the call for each of the stage's accumulators.
  template <uint32_t kStage, Level kFrom, Level kTo, uint32_t k = 0>
  __aicore__ inline void Call(const Step& step, const StridedCalls& call, uint32_t first,
                              uint32_t spacing) {
    if constexpr (k < kProgram.value_count) {
      constexpr Source kSource = kProgram.values[k].source;
      if constexpr ((kSource == Source::kSum || kSource == Source::kMaximum) &&
                    kProgram.values[k].from == kStage) {
        const Local<float> to = Buffer<kTo, k>(step)[first];
        const Local<float> from = Buffer<kFrom, k>(step)[call.row * call.shape.pitch + call.col];
        const auto lanes = static_cast<int32_t>(call.Lanes()),
                   repeats = static_cast<int32_t>(call.Repeats());
        const auto to_step = static_cast<int32_t>(spacing),
                   from_step = static_cast<int32_t>(call.repeat_blocks);
        if constexpr (kSource == Source::kSum) {
          AscendC::WholeReduceSum(to, from, lanes, repeats, to_step, 1, from_step);
        } else {
          AscendC::WholeReduceMax(to, from, lanes, repeats, to_step, 1, from_step,
                                  AscendC::ReduceOrder::ORDER_ONLY_VALUE);
        }
      }
      Call<kStage, kFrom, kTo, k + 1>(step, call, first, spacing);
    }
  }

  template <Level kLevel, uint32_t kValue>
  __aicore__ inline Local<float> Buffer(const Step& step) {
    constexpr uint32_t kAccumulator = kProgram.accumulator[kValue],
                       kPlace = kProgram.place_in_stage[kValue];
    if constexpr (kLevel == Level::kParts) return job_.PartResults(kAccumulator, step);
    if constexpr (kLevel == Level::kValues) return job_.Value(kValue, step);
    if constexpr (kLevel == Level::kBlocks)
      return job_.At(tiling_.ub.block_results)[kPlace * tiling_.block_results_step];
    return job_.At(tiling_.ub.group_results)[kPlace * tiling_.group_results_step];
  }

  Job& job_;
  const Tiling& tiling_;
};

}  // namespace ascend_kernels::rows
