// The float32 form of a row program's column operands.
#pragma once

#include "op_kernel/common/pipeline.h"
#include "op_kernel/rows/job.h"

namespace ascend_kernels::rows {

// One operand. An output's floats have the shape of a piece, so that one Add takes that in.
class Column {
 public:
  __aicore__ inline Column(Job& job, uint32_t k) : job_(job), k_(k), at_(job.tiling.columns[k]) {}

  __aicore__ inline void LoadForJob() {
    if (at_.has_tensor == 0) return;
    const Position position = job_.Locate(job_.sample * job_.tiling.sample_rows);
    const int64_t offset = job_.Offset(position, kMaxElements + k_) + job_.first_col;
    if (at_.dtype == DType::kFloat32) return Copy<Direction::kLoad, float>(at_.floats, offset);
    Copy<Direction::kLoad, half>(at_.stored.first, offset);
  }

  __aicore__ inline void WidenForJob(float absent) {
    const Local<float> floats = job_.At(at_.floats);
    const uint32_t cols = job_.cols;
    if (at_.has_tensor == 0) {
      Fill(absent, cols);
    } else if (at_.dtype != DType::kFloat32) {
      // A long row arrives on top of its floats' end. No cast reaches what is still unread.
      const uint32_t lead_bytes = at_.stored.first - at_.floats;
      uint32_t done = 0;
      do {
        const uint32_t count =
            Smaller(cols - done, (lead_bytes - 2 * done) / kRepeatBytes * kLanes);
        WidenFrom(floats[done], at_.stored.first + 2 * done, count);
        VectorBarrier();
        done += count;
      } while (done < cols);
    }
    if (at_.offset != 0.0f) AddOffset(floats, floats, cols);
    VectorBarrier();
    RepeatPrefix(floats, job_.tiling.pitch, job_.tiling.column_copies * job_.tiling.pitch);
  }

  // This and Fill share the barrier that comes before a function.
  __aicore__ inline void WidenForPiece(const Step& step, const Piece& piece) {
    const Local<float> floats = job_.At(at_.floats);
    const uint32_t stored = StoredAt(step, piece), count = piece.shape.Span();
    if (at_.dtype == DType::kFloat32) return AddOffset(floats, job_.At(stored), count);
    WidenFrom(floats, stored, count);
    if (at_.offset == 0.0f) return;
    VectorBarrier();
    AddOffset(floats, floats, count);
  }

  __aicore__ inline void Fill(float value, uint32_t count) {
    AscendC::Duplicate(job_.At(at_.floats), value, static_cast<int32_t>(count));
  }

  // The last of a piece's rows may reach past the job's columns, to the end of its block.
  __aicore__ inline void ClearForJob() {
    Fill(0.0f, (job_.tiling.piece_rows - 1) * job_.tiling.pitch + PadToBlock<half>(job_.cols));
  }

  __aicore__ inline void NarrowForJob() {
    if (at_.has_tensor == 0) return;
    const Local<float> floats = job_.At(at_.floats);
    FoldRows(floats, floats, job_.tiling.piece_rows, job_.tiling.pitch);
    if (at_.dtype != DType::kFloat32) NarrowTo(at_.stored.first, job_.cols);
  }

  __aicore__ inline void NarrowForPiece(const Step& step, const Piece& piece) {
    NarrowTo(StoredAt(step, piece), piece.shape.Span());
  }

  __aicore__ inline void StoreForJob() {
    if (at_.has_tensor == 0) return;
    const int64_t row = job_.band * job_.tiling.samples + job_.sample;
    const int64_t offset = row * job_.tiling.cols + job_.first_col;
    if (at_.dtype == DType::kFloat32) return Copy<Direction::kStore, float>(at_.floats, offset);
    Copy<Direction::kStore, half>(at_.stored.first, offset);
  }

 private:
  using BFloat16 = Element<DType::kBFloat16>;

  __aicore__ inline uint32_t StoredAt(const Step& step, const Piece& piece) const {
    if (at_.holding == Holding::kAsStored) return at_.stored.first + 2 * (step.col + piece.col);
    const uint32_t bytes = at_.dtype == DType::kFloat32 ? 4 : 2;
    return at_.stored.first + step.slot * at_.stored.step + bytes * piece.Start();
  }

  template <Direction kDirection, typename U>
  __aicore__ inline void Copy(uint32_t buffer, int64_t offset) {
    Transfer<kDirection>(job_.At<U>(buffer), GlobalAt<U>(job_.addresses.columns[k_])[offset], 1,
                         job_.cols * sizeof(U), 0, 0);
  }

  __aicore__ inline void WidenFrom(const Local<float>& floats, uint32_t stored, uint32_t count) {
    if (at_.dtype == DType::kFloat16) {
      Widen(floats, job_.At<half>(stored), count);
    } else {
      Widen(floats, job_.At<BFloat16>(stored), count);
    }
  }

  __aicore__ inline void NarrowTo(uint32_t stored, uint32_t count) {
    const Local<float> floats = job_.At(at_.floats);
    if (at_.dtype == DType::kFloat32) {
      AscendC::Muls(job_.At(stored), floats, 1.0f, static_cast<int32_t>(count));
    } else if (at_.dtype == DType::kFloat16) {
      Narrow(job_.At<half>(stored), floats, count);
    } else {
      Narrow(job_.At<BFloat16>(stored), floats, count);
    }
    VectorBarrier();
  }

  __aicore__ inline void AddOffset(const Local<float>& dst, const Local<float>& src,
                                   uint32_t count) {
    AscendC::Adds(dst, src, at_.offset, static_cast<int32_t>(count));
  }

  Job& job_;
  const uint32_t k_;
  const ColumnTiling& at_;
};

// When a kernel attends to the operands that it holds for a whole job.
enum class Moment { kLoad, kWiden, kClear, kNarrow, kStore };

template <typename Program, Moment kMoment, uint32_t k = 0>
__aicore__ inline void AttendToJobColumns(Job& job) {
  if constexpr (k < kDeclared<Program>.column_count) {
    constexpr ColumnOperand kOperand = kDeclared<Program>.columns[k];
    if constexpr (kOperand.flow == (kMoment <= Moment::kWiden ? Flow::kInput : Flow::kOutput)) {
      const Holding holding = job.tiling.columns[k].holding;
      if (holding == Holding::kPerJob ||
          (kMoment == Moment::kLoad && holding == Holding::kAsStored)) {
        Column column(job, k);
        if constexpr (kMoment == Moment::kLoad) column.LoadForJob();
        if constexpr (kMoment == Moment::kWiden) column.WidenForJob(kOperand.absent);
        if constexpr (kMoment == Moment::kClear) column.ClearForJob();
        if constexpr (kMoment == Moment::kNarrow) column.NarrowForJob();
        if constexpr (kMoment == Moment::kStore) column.StoreForJob();
      }
    }
    AttendToJobColumns<Program, kMoment, k + 1>(job);
  }
}

// The same for the others, before or after kFunctions run on a piece.
template <typename Program, uint32_t kFunctions, bool kBefore, uint32_t k = 0>
__aicore__ inline void AttendToPieceColumns(Job& job, const Step& step, const Piece& piece) {
  if constexpr (k < kDeclared<Program>.column_count) {
    constexpr ColumnOperand kOperand = kDeclared<Program>.columns[k];
    constexpr bool kIsInput = kOperand.flow == Flow::kInput;
    if constexpr ((kOperand.users & kFunctions) != 0 && (kBefore || !kIsInput)) {
      if ((job.tiling.per_piece >> k & 1) != 0) {
        Column column(job, k);
        if constexpr (kIsInput) column.WidenForPiece(step, piece);
        if constexpr (!kIsInput && kBefore) column.Fill(0.0f, piece.shape.Span());
        if constexpr (!kBefore) column.NarrowForPiece(step, piece);
      }
    }
    AttendToPieceColumns<Program, kFunctions, kBefore, k + 1>(job, step, piece);
  }
}

}  // namespace ascend_kernels::rows
