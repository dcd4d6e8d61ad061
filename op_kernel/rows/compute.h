// The order in which a program's functions run on a tile, on any chip.
#pragma once

#include "op_kernel/rows/columns.h"
#if ASCEND_IS_950
#include "op_kernel/rows/functions_registers.h"
#else
#include "op_kernel/rows/functions_ub.h"
#endif

namespace ascend_kernels::rows {

template <typename Program, typename T>
class Compute {
 public:
  __aicore__ inline Compute(Job& job, Index<T>& index)
      : job_(job), tiling_(job.tiling), index_(index), reduction_(job), functions_(job) {
    if constexpr (kHasTwoStages) {
      if (tiling_.parts > 1 && tiling_.launch != Launch::kFirst) CountParts();
    }
  }

  __aicore__ inline void StartTile(const Step& step) {
    const uint32_t rows = job_.ShapeOf(step).rows;
    ZeroAbsentInputs(step, rows);
    functions_.StartTile(step, rows, index_.Of(step).cols);
  }

  __aicore__ inline void RunStages(const Step& step) {
    const Shape shape = job_.ShapeOf(step);
    RunStage<kStage0>(step, shape);
    if constexpr (kHasTwoStages) {
      functions_.template OverRows<kStage1>(step, shape.rows, AsFloat(shape.cols));
      RunStage<kStage1>(step, shape);
    }
  }

  // Once every part of the tile has been through the stages.
  __aicore__ inline void Conclude(const Step& step) {
    const uint32_t rows = job_.ShapeOf(step).rows;
    if constexpr ((kProgram.functions & kStages) != 0) {
      if (tiling_.parts > 1)
        MergeParts(step, {rows, tiling_.results, tiling_.result_pitch, tiling_.results <= kLanes});
    }
    GatherPicked(step, rows);
    functions_.template OverRows<kMap>(step, rows, AsFloat(tiling_.cols));
    if constexpr (kProgram.has_index) ZeroIgnoredValues(step);
  }

  __aicore__ inline void RunMap(const Step& step) {
    const Shape shape = job_.ShapeOf(step);
    RunOnPieces<kMap>(step, shape);
    if constexpr (kProgram.has_index) ZeroIgnoredRows(step, shape);
  }

 private:
  static constexpr Declaration kProgram = kDeclared<Program>;
  static constexpr bool kHasTwoStages = (kProgram.functions & kStage1) != 0;
  static_assert(!(kProgram.has_index && kProgram.has_column_sums),
                "an ignored row would still add to the column sums");

  __aicore__ inline static float AsFloat(uint32_t count) {
    return static_cast<float>(static_cast<int32_t>(count));
  }

  template <uint32_t kFunction>
  __aicore__ inline void RunOnPieces(const Step& step, const Shape& part) {
    const uint32_t block_pitch = ResultsOf(part).pitch;
    Piece piece = {0, 0, part};
    do {
      piece.shape.rows = Smaller(tiling_.piece_rows, part.rows - piece.row);
      piece.shape.cols = Smaller(tiling_.piece_cols, part.cols - piece.col);
      AttendToPieceColumns<Program, kFunction, true>(job_, step, piece);
      functions_.template OverElements<kFunction>(step, piece, block_pitch);
      AttendToPieceColumns<Program, kFunction, false>(job_, step, piece);
      if ((piece.col += piece.shape.cols) == part.cols)
        piece.col = 0, piece.row += piece.shape.rows;
    } while (piece.row < part.rows);
  }

  template <uint32_t kStage>
  __aicore__ inline void RunStage(const Step& step, const Shape& shape) {
    RunOnPieces<kStage>(step, shape);
    if (tiling_.parts == 1) return reduction_.template ToValues<kStage>(step, shape);
    reduction_.template ToPartResults<kStage>(step, shape);
  }

  __aicore__ inline void MergeParts(const Step& step, const Shape& parts) {
    if constexpr (kHasTwoStages) {
      functions_.template Merge<kStage0>(step, parts);
      reduction_.template ToValues<kStage0>(step, parts);
      functions_.template OverRows<kStage1>(step, parts.rows, AsFloat(tiling_.cols));
      functions_.template Merge<kStage1>(step, parts);
      reduction_.template ToValues<kStage1>(step, parts);
    } else {
      reduction_.PartResultsToValues(step, parts);
    }
  }

  __aicore__ inline void CountParts() {
    const Local<float> counts = job_.At(tiling_.ub.part_counts);
    const uint32_t whole = tiling_.parts - 1, last = tiling_.cols - whole * tiling_.part_cols;
    AscendC::Duplicate(counts, AsFloat(last), static_cast<int32_t>(tiling_.result_pitch));
    VectorBarrier();
    AscendC::Duplicate(counts, AsFloat(tiling_.part_cols), static_cast<int32_t>(whole));
    VectorBarrier();
    RepeatPrefix(counts, tiling_.result_pitch, tiling_.tile_rows * tiling_.result_pitch);
  }

  template <uint32_t k = 0>
  __aicore__ inline void ZeroAbsentInputs(const Step& step, uint32_t rows) {
    if constexpr (k < kProgram.value_count) {
      if constexpr (kProgram.values[k].flow == Flow::kInput) {
        if ((tiling_.value_tensors >> k & 1) == 0) {
          AscendC::Duplicate(job_.Value(k, step), 0.0f, static_cast<int32_t>(rows));
          VectorBarrier();
        }
      }
      ZeroAbsentInputs<k + 1>(step, rows);
    }
  }

  template <uint32_t k = 0>
  __aicore__ inline void GatherPicked(const Step& step, uint32_t rows) {
    if constexpr (k < kProgram.value_count) {
      if constexpr (kProgram.values[k].source == Source::kAtIndex) {
        index_.GatherPicked(job_.Value(k, step), step, rows);
      }
      GatherPicked<k + 1>(step, rows);
    }
  }

  template <uint32_t k = 0>
  __aicore__ inline void ZeroIgnoredValues(const Step& step) {
    if constexpr (k < kProgram.value_count) {
      if constexpr (kProgram.values[k].flow == Flow::kOutput) {
        index_.ZeroIgnoredValues(job_.Value(k, step), step);
      }
      ZeroIgnoredValues<k + 1>(step);
    }
  }

  template <uint32_t k = 0>
  __aicore__ inline void ZeroIgnoredRows(const Step& step, const Shape& shape) {
    if constexpr (k < kProgram.element_count) {
      if constexpr (kProgram.elements[k].flow == Flow::kOutput) {
        index_.ZeroIgnoredRows(job_.Stored<Program, k, T>(step), step, shape);
      }
      ZeroIgnoredRows<k + 1>(step, shape);
    }
  }

  Job& job_;
  const Tiling& tiling_;
  Index<T>& index_;
  Reduction<Program> reduction_;
  Functions<Program, T> functions_;
};

}  // namespace ascend_kernels::rows
