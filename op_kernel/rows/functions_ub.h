// Runs a program's functions on a piece, where the vector unit works from UB to UB.
#pragma once

#include "op_kernel/rows/operands_ub.h"

namespace ascend_kernels::rows {

template <typename Program, typename T>
class Functions {
 public:
  __aicore__ inline explicit Functions(Job& job)
      : job_(job), tiling_(job.tiling), ones_(job.At(job.tiling.ub.ones)) {
    AscendC::Duplicate(ones_, 1.0f, static_cast<int32_t>(kLanes));
    VectorBarrier();
    p_.options = r_.options = tiling_.options;
    p_.sums_columns = tiling_.sums_columns != 0;
    // Rows of float32 are computed on in their slots.
    p_.is_kept = kWidens ? tiling_.keeps_floats != 0 : tiling_.functions == kProgram.functions;
    p_.block_results_step = tiling_.block_results_step;
    p_.counts = job.At(tiling_.ub.part_counts);
    BindTemps();
  }

  __aicore__ inline void StartTile(const Step& step, uint32_t rows, const int32_t* indices) {
    indices_ = indices;
    BindValues(step);
    SpreadValues<kStages | kMap, true>(rows);
  }

  // `block_pitch` is that of the whole part's block results.
  template <uint32_t kFunction>
  __aicore__ inline void OverElements(const Step& step, const Piece& piece, uint32_t block_pitch) {
    BindPiece(piece, block_pitch);
    p_.indices = indices_ + piece.row;
    p_.first_col = static_cast<int32_t>(job_.first_col + step.col + piece.col);
    lanes::Extent n{static_cast<int32_t>(piece.shape.Span()), ones_};
    BindColumns(step.col + piece.col);
    BindElements<kFunction>(step, piece.Start(), n);
    VectorBarrier();
    if constexpr (kFunction == kMap) {
      Program::Map(p_, n);
      NarrowOutputs(step, piece);
    } else {
      Program::template Stage<kFunction>(p_, n);
    }
  }

  template <uint32_t kStage>
  __aicore__ inline void Merge(const Step& step, const Shape& shape) {
    BindPiece({0, 0, shape}, ResultsOf(shape).pitch);
    BindParts(step);
    lanes::Extent n{static_cast<int32_t>(shape.Span()), ones_};
    Program::template Merge<kStage>(p_, n);
  }

  // Between if kNext is kStage1, and Conclude if it is kMap.
  template <uint32_t kNext>
  __aicore__ inline void OverRows(const Step& /*step*/, uint32_t rows, float count) {
    lanes::Extent n{static_cast<int32_t>(WholeRepeats(rows)), ones_};
    r_.count = count, r_.inverse_count = 1.0f / count;
    if constexpr (kNext == kStage1) {
      Program::Between(r_, n);
    } else {
      Program::Conclude(r_, n);
    }
    SpreadValues<kNext, false>(rows);
  }

 private:
  static constexpr Declaration kProgram = kDeclared<Program>;
  static constexpr bool kWidens = sizeof(T) < sizeof(float);

  struct RowValues {
    lanes::Floats values[kProgram.value_count + 1];  // An array cannot be empty.
    const float* options;
    float count, inverse_count;
  };

  __aicore__ inline Local<float> FloatBuffer(uint32_t i) { return job_.At(tiling_.ub.floats[i]); }
  template <uint32_t kElement>
  __aicore__ inline Local<T> Stored(const Step& step) {
    return job_.Stored<Program, kElement, T>(step);
  }

  template <uint32_t k = 0>
  __aicore__ inline void BindTemps() {
    if constexpr (k < kProgram.temp_count) {
      p_.temps[k] = FloatBuffer(k);
      BindTemps<k + 1>();
    }
  }

  template <uint32_t kValue>
  __aicore__ inline Local<float> BlocksOf() {
    constexpr uint32_t kPlace = kProgram.spread_place[kValue];
    const uint32_t floats = PadToBlock<float>(tiling_.tile_rows) * kFloatsPerBlock;
    return job_.At(tiling_.ub.value_blocks)[kPlace * floats];
  }

  template <uint32_t k = 0>
  __aicore__ inline void BindValues(const Step& step) {
    if constexpr (k < kProgram.value_count) {
      r_.values[k] = job_.Value(k, step);
      BindValues<k + 1>(step);
    }
  }

  template <uint32_t k = 0>
  __aicore__ inline void BindPiece(const Piece& piece, uint32_t block_pitch) {
    if constexpr (k < kProgram.value_count) {
      if constexpr (kProgram.values[k].users != 0) {
        p_.values[k] = {BlocksOf<k>()[piece.row * kFloatsPerBlock], &p_.shape};
      }
      BindPiece<k + 1>(piece, block_pitch);
    } else {
      p_.shape = piece.shape;
      p_.block_results =
          job_.At(tiling_.ub.block_results)[piece.row * block_pitch + piece.col / kFloatsPerBlock];
      p_.block_results_pitch = block_pitch;
    }
  }

  template <uint32_t k = 0>
  __aicore__ inline void BindParts(const Step& step) {
    if constexpr (k < kProgram.value_count) {
      constexpr uint32_t kAccumulator = kProgram.accumulator[k];
      p_.parts[k] = job_.PartResults(kAccumulator, step);
      BindParts<k + 1>(step);
    }
  }

  template <uint32_t k = 0>
  __aicore__ inline void BindColumns(uint32_t col) {
    if constexpr (k < kProgram.column_count) {
      const Local<float> floats = job_.At(tiling_.columns[k].floats);
      if ((tiling_.per_piece >> k & 1) == 0) {
        p_.columns[k] = {floats[col], tiling_.column_copies * tiling_.pitch};
      } else {
        p_.columns[k] = {floats, tiling_.piece_rows * tiling_.pitch};
      }
      BindColumns<k + 1>(col);
    }
  }

  template <uint32_t kFunction, uint32_t k = 0>
  __aicore__ inline void BindElements(const Step& step, uint32_t start, lanes::Extent& n) {
    if constexpr (k < kProgram.element_count) {
      constexpr ElementOperand kOperand = kProgram.elements[k];
      // The first stage widens for both.
      if constexpr (kFunction != kStage1 &&
                    (kOperand.users & (kFunction == kMap ? kMap : kStages)) != 0) {
        const Local<T> stored = Stored<k>(step)[start];
        const Local<float> floats = FloatBuffer(kOperand.float_buffer);
        if constexpr (kOperand.flow == Flow::kRoundedSum && kFunction == kStage0) {
          AddAndRound(stored, Stored<kOperand.addend>(step)[start], floats, n);
        }
        p_.elements[k] = ResultFor(stored, floats);
        if constexpr (kWidens && kOperand.flow != Flow::kOutput) {
          const bool is_there = kFunction == kMap && (kOperand.users & kStages) != 0 && p_.is_kept;
          if (!is_there) Widen(floats, stored, static_cast<uint32_t>(n.count));
        }
      }
      BindElements<kFunction, k + 1>(step, start, n);
    }
  }

  __aicore__ inline void AddAndRound(const Local<T>& sum, const Local<T>& addend,
                                     Local<float> floats, lanes::Extent& n) {
    if constexpr (kWidens && !std::is_same_v<T, half>) {
      const auto count = static_cast<uint32_t>(n.count);
      Widen(floats, sum, count);
      Local<float> other = Widen(FloatBuffer(0), addend, count);
      VectorBarrier();
      lanes::Add(floats, floats, other, n);
      Narrow(sum, floats, count);
    } else {
      AscendC::Add(sum, sum, addend, n.count);
    }
    VectorBarrier();
  }

  template <uint32_t k = 0>
  __aicore__ inline void NarrowOutputs(const Step& step, const Piece& piece) {
    if constexpr (k < kProgram.element_count) {
      if constexpr (kWidens && kProgram.elements[k].flow == Flow::kOutput) {
        Narrow(Stored<k>(step)[piece.Start()], p_.elements[k], piece.shape.Span());
        VectorBarrier();
      }
      NarrowOutputs<k + 1>(step, piece);
    }
  }

  // Fills a block with each row's value: of the inputs, or of the others, that kUsers use.
  template <uint32_t kUsers, bool kInputs, uint32_t k = 0, bool kAny = false>
  __aicore__ inline void SpreadValues(uint32_t rows) {
    if constexpr (k < kProgram.value_count) {
      constexpr bool kSpreads = (kProgram.values[k].users & kUsers) != 0 &&
                                (kProgram.values[k].flow == Flow::kInput) == kInputs;
      if constexpr (kSpreads) {
        AscendC::Brcb(BlocksOf<k>(), r_.values[k],
                      static_cast<uint8_t>(StepsToCover(rows, kFloatsPerBlock)),
                      AscendC::BrcbRepeatParams(1, 8));
      }
      SpreadValues<kUsers, kInputs, k + 1, kAny || kSpreads>(rows);
    } else if constexpr (kAny) {
      VectorBarrier();
    }
  }

  Job& job_;
  const Tiling& tiling_;
  const Local<float> ones_;
  const int32_t* indices_ = nullptr;
  Operands<Program> p_;
  RowValues r_;
};

}  // namespace ascend_kernels::rows
