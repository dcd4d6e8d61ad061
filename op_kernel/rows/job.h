// The job that a core is working on, and its steps (tiling.h).
#pragma once

#include "op_kernel/common/row_copy.h"
#include "op_kernel/rows/tiling.h"

namespace ascend_kernels::rows {

struct Addresses {
  GM_ADDR elements[kMaxElements];
  GM_ADDR columns[kMaxColumns];
  GM_ADDR values[kMaxValueTensors];
  GM_ADDR part_results;
  GM_ADDR index;
};

// Rows of `cols` numbers in UB, which start `pitch` apart.
struct Shape {
  uint32_t rows, cols, pitch;
  // Whether a strided call's repeats go down the rows, at the same 64 columns, or along one row.
  bool goes_down = false;

  __aicore__ inline uint32_t Span() const { return (rows - 1) * pitch + cols; }
};

struct Step {
  int64_t tile;
  uint32_t col;        // The part's first, counted from the job's.
  uint32_t functions;  // That run on what this step loads.
  uint32_t slot;       // Steps take the slots in rotation,
  uint32_t turn;       // and tiles take the turns.
};

struct Piece {
  uint32_t row, col;  // Where it starts in its part.
  Shape shape;

  __aicore__ inline uint32_t Start() const { return row * shape.pitch + col; }
};

// A row's place along each axis of the grid.
struct Position {
  int64_t along[kAxes];
};

class Job {
 public:
  __aicore__ inline Job(AscendC::TPipe& pipe, const Addresses& given, const Tiling& planned)
      : addresses(given), tiling(planned), ub_(pipe, planned.ub.total) {}

  __aicore__ inline void Choose(int64_t number) {
    const int64_t rest = number / tiling.jobs_across;
    const auto across = static_cast<uint32_t>(number - rest * tiling.jobs_across);
    band = rest / tiling.samples;
    sample = rest - band * tiling.samples;
    first_col = across * tiling.job_cols;
    cols = Smaller(tiling.job_cols, tiling.cols - first_col);
  }

  __aicore__ inline Step FirstStep() const { return {band, 0, tiling.functions, 0, 0}; }

  __aicore__ inline int64_t Steps() const {
    const int64_t tiles = (tiling.tiles - band + tiling.bands - 1) / tiling.bands;
    return tiles * StepsToCover(cols, tiling.part_cols) * (1 + tiling.rereads);
  }

  __aicore__ inline void Advance(Step& step) const {
    if (++step.slot == tiling.slots) step.slot = 0;
    if ((step.col += tiling.part_cols) < cols) return;
    step.col = 0;
    if (tiling.rereads != 0 && step.functions != kMap) {
      step.functions = kMap;
      return;
    }
    if (++step.turn == tiling.turns) step.turn = 0;
    step.functions = tiling.functions;
    step.tile += tiling.bands;
  }

  __aicore__ inline bool StartsTile(const Step& step) const {
    return (step.col | (step.functions ^ tiling.functions)) == 0;
  }
  __aicore__ inline bool IsLastPart(const Step& step) const {
    return step.col + tiling.part_cols >= cols;
  }

  __aicore__ inline Shape ShapeOf(const Step& step) const {
    return {PieceLength(tiling.sample_rows, tiling.tile_rows, step.tile),
            Smaller(tiling.part_cols, cols - step.col), tiling.pitch, tiling.calls_go_down};
  }
  __aicore__ inline int64_t FirstRow(const Step& step) const {
    return sample * tiling.sample_rows + step.tile * tiling.tile_rows;
  }

  __aicore__ inline Position Locate(int64_t row) const {
    Position position = {};
    int64_t axis = 0;
    for (; axis + 1 < tiling.grid.rank; ++axis) {
      position.along[axis] = row % tiling.grid.sizes[axis];
      row /= tiling.grid.sizes[axis];
    }
    position.along[axis] = row;
    return position;
  }

  // Where that row starts in one of the grid's operands.
  template <uint32_t kAxis = 0>
  __aicore__ inline int64_t Offset(const Position& position, uint32_t operand) const {
    const int64_t own = position.along[kAxis] * tiling.grid.strides[kAxis][operand];
    if constexpr (kAxis + 1 < kAxes) return own + Offset<kAxis + 1>(position, operand);
    return own;
  }

  template <typename T = float>
  __aicore__ inline Local<T> At(uint32_t offset) {
    return ub_.At<T>(offset);
  }
  template <typename T = float>
  __aicore__ inline Local<T> At(const Buffers& buffers, uint32_t index) {
    return ub_.At<T>(buffers.first + index * buffers.step);
  }
  // An element operand in its own dtype.
  template <typename Program, uint32_t kElement, typename T>
  __aicore__ inline Local<T> Stored(const Step& step) {
    uint32_t slot = step.slot;
    if constexpr (kElement == kDeclared<Program>.addend) {
      if (tiling.relays_addend != 0) slot %= kSlots;
    }
    return At<T>(tiling.ub.slots[kElement], slot);
  }
  __aicore__ inline Local<float> Value(uint32_t value, const Step& step) {
    return At(tiling.ub.values, step.turn)[value * tiling.value_pitch];
  }
  __aicore__ inline Local<float> PartResults(uint32_t accumulator, const Step& step) {
    const uint32_t first = accumulator * tiling.tile_rows * tiling.result_pitch;
    return At(tiling.ub.part_results, step.turn)[first];
  }

  const Addresses& addresses;
  const Tiling& tiling;
  int64_t sample = 0, band = 0;
  uint32_t first_col = 0, cols = 0;

 private:
  Ub ub_;
};

}  // namespace ascend_kernels::rows
