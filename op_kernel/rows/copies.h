// Moves what a step needs between GM and UB.
#pragma once

#include "op_kernel/rows/job.h"

namespace ascend_kernels::rows {

template <typename Program, typename T>
class StepCopies {
 public:
  __aicore__ inline explicit StepCopies(Job& job) : job_(job), tiling_(job.tiling) {}

  // Copies the operands that `functions` read, or write, in as few transfers as the grid allows.
  template <Direction kDirection>
  __aicore__ inline void Operands(const Step& step, uint32_t functions) {
    const Shape shape = job_.ShapeOf(step);
    const int64_t first_row = job_.FirstRow(step);
    Run run{{{first_row}}, job_.first_col + step.col, shape.cols, 0, shape.rows, 1};
    do {
      if (tiling_.grid.rank > 1) Shorten(run, first_row + run.row, shape.rows - run.row);
      Elements<kDirection>(run, step, functions);
      if (kProgram.column_count > 0 && tiling_.per_piece != 0)
        Columns<kDirection>(run, step.slot, functions);
    } while ((run.row += run.inner * run.outer) < shape.rows);
  }

  template <Direction kDirection, uint32_t k = 0>
  __aicore__ inline void Values(const Step& step) {
    if constexpr (k < kProgram.value_count) {
      constexpr Flow kFlow = kDirection == Direction::kLoad ? Flow::kInput : Flow::kOutput;
      if constexpr (kProgram.values[k].flow == kFlow) {
        if ((tiling_.value_tensors >> k & 1) != 0) {
          const Global<float> gm = GlobalAt<float>(job_.addresses.values[k])[job_.FirstRow(step)];
          Transfer<kDirection>(job_.Value(k, step), gm, 1, 4 * job_.ShapeOf(step).rows, 0, 0);
        }
      }
      Values<kDirection, k + 1>(step);
    }
  }

  // `count` of each row's results, from result `first` on.
  template <Direction kDirection>
  __aicore__ inline void PartResults(const Step& step, uint32_t first, uint32_t count) {
    constexpr uint32_t kAccumulators = kProgram.accumulator_count;
    const Global<float> gm = GlobalAt<float>(job_.addresses.part_results);
    const Rows rows{job_.ShapeOf(step).rows, tiling_.results, tiling_.result_pitch};
    for (uint32_t i = 0; i != kAccumulators; ++i) {
      const int64_t row = i * tiling_.samples * tiling_.sample_rows + job_.FirstRow(step);
      CopyRows<kDirection>(job_.PartResults(i, step), gm[row * tiling_.results + first], count,
                           rows);
    }
  }

 private:
  static constexpr Declaration kProgram = kDeclared<Program>;

  // `outer` equally spaced groups of `inner` equally spaced rows, from the tile's row `row` on.
  struct Run {
    Position position;
    uint32_t first_col, cols, row, inner, outer;
  };

  // Makes it the longest run that starts at `row` and has at most `left` rows.
  __aicore__ inline void Shorten(Run& run, int64_t row, uint32_t left) {
    const auto& sizes = tiling_.grid.sizes;
    run.position = job_.Locate(row);
    const auto& along = run.position.along;
    run.inner = PieceLength(sizes[0] - along[0], left, 0);
    run.outer = along[0] == 0 ? PieceLength(sizes[1] - along[1], left / run.inner, 0) : 1;
  }

  template <Direction kDirection, uint32_t k = 0>
  __aicore__ inline void Elements(const Run& run, const Step& step, uint32_t functions) {
    if constexpr (k < kProgram.element_count) {
      constexpr ElementOperand kOperand = kProgram.elements[k];
      constexpr bool kLoads = kDirection == Direction::kLoad;
      bool moves = false;
      if constexpr (kOperand.flow == Flow::kRoundedSum) {
        // A map that runs apart from the stages reads back the sum that they stored.
        moves = kLoads ? functions == kMap : (functions & kStages) != 0;
      } else if constexpr (kOperand.flow == (kLoads ? Flow::kInput : Flow::kOutput)) {
        moves = (functions & (kLoads ? kOperand.loaded_for : kOperand.users)) != 0;
      }
      if (moves) {
        const bool bypass_l2 = kLoads && tiling_.bypass_l2 != 0;
        Copy<kDirection>(job_.Stored<Program, k, T>(step),
                         GlobalAt<T>(job_.addresses.elements[k], bypass_l2), k, run);
      }
      Elements<kDirection, k + 1>(run, step, functions);
    }
  }

  template <Direction kDirection, uint32_t k = 0>
  __aicore__ inline void Columns(const Run& run, uint32_t slot, uint32_t functions) {
    if constexpr (k < kProgram.column_count) {
      constexpr ColumnOperand kOperand = kProgram.columns[k];
      if constexpr (kOperand.flow ==
                    (kDirection == Direction::kLoad ? Flow::kInput : Flow::kOutput)) {
        const ColumnTiling& column = tiling_.columns[k];
        if (column.holding == Holding::kPerStep && (functions & kOperand.users) != 0) {
          if (column.dtype == DType::kFloat32) {
            Column<kDirection, float>(k, run, slot);
          } else {
            Column<kDirection, half>(k, run, slot);
          }
        }
      }
      Columns<kDirection, k + 1>(run, slot, functions);
    }
  }

  template <Direction kDirection, typename U>
  __aicore__ inline void Column(uint32_t k, const Run& run, uint32_t slot) {
    Copy<kDirection>(job_.At<U>(tiling_.columns[k].stored, slot),
                     GlobalAt<U>(job_.addresses.columns[k]), kMaxElements + k, run);
  }

  template <Direction kDirection, typename U>
  __aicore__ inline void Copy(const Local<U>& ub, const Global<U>& gm, uint32_t operand,
                              const Run& run) {
    const auto& strides = tiling_.grid.strides;
    const uint32_t pitch = tiling_.pitch;
    CopyRows<kDirection>(ub[run.row * pitch],
                         gm[job_.Offset(run.position, operand) + run.first_col], run.cols,
                         Rows{run.inner, strides[0][operand], pitch},
                         Rows{run.outer, strides[1][operand], run.inner * pitch});
  }

  Job& job_;
  const Tiling& tiling_;
};

}  // namespace ascend_kernels::rows
