// Each row's index: the column that it names, or that the row is ignored.
#pragma once

#include "op_kernel/common/fresh_reader.h"
#include "op_kernel/rows/job.h"

namespace ascend_kernels::rows {

// A column before the rows' first is -1, and one after their last is their length.
struct TileIndices {
  int32_t cols[kMaxIndexedRows];
  uint64_t ignored;  // A bit for each row.
};

template <typename T>
class Index {
 public:
  __aicore__ inline explicit Index(Job& job) : job_(job), tiling_(job.tiling) {}

  // Traps at an index outside the limit, as CUDA's kernels assert.
  __aicore__ inline void Read(const Step& step) {
    const IndexTiling& index = tiling_.index;
    TileIndices& tile = turns_[step.turn];
    const uint32_t rows = job_.ShapeOf(step).rows;
    const int64_t first_row = job_.FirstRow(step), length = tiling_.cols;
    tile.ignored = 0;
    for (uint32_t row = 0; row < rows; ++row) {
      const int64_t given = index.dtype == DType::kInt64
                                ? reader_.Read<int64_t>(job_.addresses.index, first_row + row)
                                : reader_.Read<int32_t>(job_.addresses.index, first_row + row);
      int64_t col = -1;
      if (given == index.ignored) {
        tile.ignored |= uint64_t{1} << row;
      } else if (given < 0 || given >= index.limit) {
        AscendC::Trap();
      } else if (given >= index.first) {
        col = given - index.first < length ? given - index.first : length;
      }
      tile.cols[row] = static_cast<int32_t>(col);
    }
  }

  __aicore__ inline const TileIndices& Of(const Step& step) const { return turns_[step.turn]; }

  // Copies each row's element into a block of its own. Where it has none, the first stands in.
  __aicore__ inline void LoadPicked(const Step& step, uint32_t operand) {
    const Global<T> gm = GlobalAt<T>(job_.addresses.elements[operand]);
    const Local<T> picked = job_.At<T>(tiling_.ub.picked, step.turn);
    const uint32_t rows = job_.ShapeOf(step).rows;
    for (uint32_t row = 0; row < rows; ++row) {
      const auto col = static_cast<uint32_t>(Of(step).cols[row]);
      const int64_t start = job_.Offset(job_.Locate(job_.FirstRow(step) + row), operand);
      Transfer<Direction::kLoad>(picked[row * kBlockElements<T>],
                                 gm[start + (col < tiling_.cols ? col : 0)], 1, sizeof(T), 0, 0);
    }
  }

  // Makes a row value of what LoadPicked copied. A sum of one lane is how the blocks close up.
  __aicore__ inline void GatherPicked(const Local<float>& dst, const Step& step, uint32_t rows) {
    const Local<float> floats =
        Widen(job_.At(tiling_.ub.picked_floats), job_.At<T>(tiling_.ub.picked, step.turn),
              rows * kBlockElements<T>);
    VectorBarrier();
    AscendC::WholeReduceSum(dst, floats, int32_t{1}, static_cast<int32_t>(rows), 1, 1,
                            static_cast<int32_t>(sizeof(float) / sizeof(T)));
    VectorBarrier();
  }

  __aicore__ inline void ZeroIgnoredValues(const Local<float>& values, const Step& step) {
    uint64_t mask[2] = {Of(step).ignored, 0};
    if (mask[0] == 0) return;
    AscendC::Duplicate(values, 0.0f, mask, 1, 1, 8);
    VectorBarrier();
  }

  __aicore__ inline void ZeroIgnoredRows(const Local<T>& tile, const Step& step,
                                         const Shape& shape) {
    const uint64_t ignored = Of(step).ignored;
    if (ignored == 0) return;
    for (uint32_t row = 0; row < shape.rows; ++row) {
      if ((ignored >> row & 1) == 0) continue;
      AscendC::Duplicate(tile[row * shape.pitch].template ReinterpretCast<int16_t>(), int16_t{0},
                         static_cast<int32_t>(shape.cols * sizeof(T) / sizeof(int16_t)));
    }
    VectorBarrier();
  }

 private:
  Job& job_;
  const Tiling& tiling_;
  FreshReader reader_;
  TileIndices turns_[kMaxSlots];
};

}  // namespace ascend_kernels::rows
