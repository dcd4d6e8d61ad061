// Compiles a row program's own source for the CPU. Each function goes over the whole row, which
// after the first is in the core's cache. So no row is cut into parts, and nothing is merged.
#pragma once

#include "csrc/cpu/row_kernels.h"
#include "csrc/cpu/simd/column_packs.h"
#include "csrc/cpu/simd/row_operands.h"
#include "csrc/cpu/simd/table.h"

#define ASCEND_CPU_ROW_PROGRAM(...) \
  ASCEND_CPU_TABLE(RowTable<__VA_ARGS__>::Make, ProgramKernels<__VA_ARGS__>)

namespace ascend_kernels::cpu {
namespace {

template <typename Program, typename T, bool kSumsColumns>
class RowLoop {
 public:
  static void Run(const RowRun& shared) {
    const RowRun run = shared;  // No store can change a copy.
    // The processor's own prefetcher stops at each page, and whenever a row is gone over again.
    const int64_t ahead =
        run.footprint == Footprint::kSmall ? 0 : 1 + 2048 / (run.cols * T::kBytes);
    for (int64_t row = 0; row < run.rows; ++row) RowLoop(run, row, ahead).RunRow();
  }

 private:
  using Flow = rows::Flow;
  using Source = rows::Source;
  using Operands = RowOperands<Program, kSumsColumns>;
  static constexpr rows::Declaration kProgram = rows::kDeclared<Program>;
  static constexpr uint32_t kValues = kProgram.value_count, kElements = kProgram.element_count;
  // A float32 lane takes few terms, so that the error does not grow with the row.
  static constexpr int64_t kTermsPerLane = 16;
  // Measured: in float32, looking further ahead only competes with the loads that are due.
  static constexpr int64_t kStreamAheadBytes = T::kBytes == 4 ? 256 : 1024;
  // More accumulators would not fit the registers.
  static constexpr bool kTakesTwoPacks = kProgram.most_in_stage == 1 && !kProgram.has_index;
  // A program without values goes over each row once, at memory's speed.
  static constexpr bool kStreams = kValues == 0;

  ASCEND_INLINE RowLoop(const RowRun& run, int64_t row, int64_t ahead) : run_(run), row_(row) {
    ForEach<kElements>([&](auto k) ASCEND_INLINE_LAMBDA {
      elements_[k] = run.elements[k] + row * run.row_bytes[k];
      next_[k] = elements_[k] + ahead * run.row_bytes[k];
    });
    ForEach<rows::kMaxOptions>([&](auto k)
                                   ASCEND_INLINE_LAMBDA { r_.options[k] = run.options[k]; });
    r_.count = static_cast<float>(run.cols), r_.inverse_count = 1.0f / r_.count;
    if constexpr (kProgram.has_index) index_ = run.indices[row];
  }

  ASCEND_INLINE void RunRow() {
    if (index_ == kIgnoredRow) return WriteZeros();
    [[maybe_unused]] lanes::Extent n;
    ForEach<kValues>([&](auto k) ASCEND_INLINE_LAMBDA { ReadValue<k>(); });
    if constexpr ((kProgram.functions & rows::kStage0) != 0) RunStage<rows::kStage0>();
    if constexpr ((kProgram.functions & rows::kStage1) != 0) {
      Program::Between(r_, n);
      RunStage<rows::kStage1>();
    }
    if constexpr (kValues > 0) Program::Conclude(r_, n);
    WriteValues();
    if constexpr ((kProgram.functions & rows::kMap) != 0) {
      ForEachPack(run_.cols, [&](auto at) ASCEND_INLINE_LAMBDA {
        Operands first = r_, second = r_;
        RunPack<rows::kMap>(at, first, second);
      });
    }
  }

  template <uint32_t k>
  ASCEND_INLINE void ReadValue() {
    constexpr rows::RowValue kValue = kProgram.values[k];
    if constexpr (kValue.flow == Flow::kInput) {
      if (run_.values[k] != nullptr) r_.values[k] = WithPlainNan(Splat(run_.values[k][row_]));
    } else if constexpr (kValue.source == Source::kAtIndex) {
      const LastPack at{index_ >= 0 && index_ < run_.cols ? index_ : 0, 1};
      r_.values[k] = Splat(at.Load<T>(elements_[kValue.from]).first[0]);
    }
  }

  ASCEND_INLINE void WriteValues() {
    ForEach<kValues>([&](auto k) ASCEND_INLINE_LAMBDA {
      if constexpr (kProgram.values[k].flow == Flow::kOutput) {
        if (run_.values[k] != nullptr) run_.values[k][row_] = r_.values[k][0];
      }
    });
  }

  ASCEND_INLINE void WriteZeros() {
    WriteValues();
    ForEach<kElements>([&](auto k) ASCEND_INLINE_LAMBDA {
      if constexpr (kProgram.elements[k].flow == Flow::kOutput) {
        __builtin_memset(elements_[k], 0, run_.cols * T::kBytes);
      }
    });
  }

  // Calls visit(k, combine, identity) for each accumulator of the stage.
  template <uint32_t kStage, typename Visit>
  static ASCEND_INLINE void ForEachAccumulator(Visit visit) {
    ForEach<kValues>([&](auto k) ASCEND_INLINE_LAMBDA {
      constexpr rows::RowValue kValue = kProgram.values[k];
      if constexpr (kValue.from == kStage && kValue.source == Source::kSum) {
        visit(k, [](auto a, auto b) ASCEND_INLINE_LAMBDA { return a + b; }, 0.0f);
      } else if constexpr (kValue.from == kStage && kValue.source == Source::kMaximum) {
        visit(k, [](auto a, auto b) ASCEND_INLINE_LAMBDA { return a > b ? a : b; }, -kInfinity);
      }
    });
  }

  template <uint32_t kStage>
  ASCEND_INLINE void RunStage() {
    double totals[kValues];
    Pack even[kValues], odd[kValues];  // Two packs in turn, so that no sum waits for the last one.
    const auto take = [&](auto at, Pack* so_far) ASCEND_INLINE_LAMBDA {
      Operands first = r_, second = r_;
      ForEachAccumulator<kStage>([&](auto k, auto, float) ASCEND_INLINE_LAMBDA {
        first.accumulated[k] = so_far[k].first, second.accumulated[k] = so_far[k].second;
      });
      RunPack<kStage>(at, first, second);
      ForEachAccumulator<kStage>([&](auto k, auto, float) ASCEND_INLINE_LAMBDA {
        so_far[k] = {at.OrElse(first.accumulated[k], first.lane_columns, so_far[k].first),
                     at.OrElse(second.accumulated[k], second.lane_columns, so_far[k].second)};
      });
    };
    ForEachAccumulator<kStage>([&](auto k, auto, float identity)
                                   ASCEND_INLINE_LAMBDA { totals[k] = identity; });
    for (int64_t column = 0, end; column < run_.cols; column = end) {
      end = column + kTermsPerLane * (1 + kTakesTwoPacks) * kPackElements;
      if (end > run_.cols) end = run_.cols;
      ForEachAccumulator<kStage>([&](auto k, auto, float identity) ASCEND_INLINE_LAMBDA {
        even[k] = odd[k] = {Splat(identity), Splat(identity)};
      });
      for (; kTakesTwoPacks && column + 2 * kPackElements <= end; column += 2 * kPackElements) {
        take(WholePack{column}, even), take(WholePack{column + kPackElements}, odd);
      }
      for (; column + kPackElements <= end; column += kPackElements) take(WholePack{column}, even);
      if (column < end) take(LastPack{column, end - column}, even);
      ForEachAccumulator<kStage>([&](auto k, auto combine, float) ASCEND_INLINE_LAMBDA {
        Floats all = combine(even[k].first, even[k].second);
        if constexpr (kTakesTwoPacks) all = combine(all, combine(odd[k].first, odd[k].second));
        totals[k] = combine(totals[k], double{FoldLanes(all, combine)});
      });
    }
    ForEachAccumulator<kStage>([&](auto k, auto, float) ASCEND_INLINE_LAMBDA {
      r_.values[k] = Splat(static_cast<float>(totals[k]));
    });
  }

  // Runs a function on both vectors of a pack.
  template <uint32_t kFunction, typename At>
  ASCEND_INLINE void RunPack(At at, Operands& first, Operands& second) {
    first.lane_columns = LaneColumns<T, 0>(), second.lane_columns = LaneColumns<T, 1>();
    first.index = second.index = static_cast<int32_t>(index_ - at.column);
    ForEach<kElements>([&](auto k) ASCEND_INLINE_LAMBDA {
      constexpr rows::ElementOperand kOperand = kProgram.elements[k];
      if constexpr (kOperand.flow == Flow::kRoundedSum && kFunction == rows::kStage0) {
        const Pack a = at.template Load<T>(elements_[kOperand.over]);
        const Pack b = at.template Load<T>(elements_[kOperand.addend]);
        at.template Store<T>(elements_[k], {a.first + b.first, a.second + b.second});
      }
      if constexpr (kOperand.flow != Flow::kOutput && (kOperand.users & kFunction) != 0) {
        const Pack x = at.template Load<T>(elements_[k]);
        first.elements[k] = x.first, second.elements[k] = x.second;
      }
      if constexpr (kStreams) Prefetch<T>(elements_[k] + kStreamAheadBytes, at);
      if constexpr (Prefetches(kOperand, kFunction)) Prefetch<T>(next_[k], at);
    });
    ForEachColumn<kFunction>([&](auto k) ASCEND_INLINE_LAMBDA {
      const Pack x = LoadColumn<k>(at);
      first.columns[k] = x.first, second.columns[k] = x.second;
    });
    lanes::Extent n;
    if constexpr (kFunction == rows::kMap) {
      Program::Map(first, n), Program::Map(second, n);
    } else {
      Program::template Stage<kFunction>(first, n), Program::template Stage<kFunction>(second, n);
    }
    ForEachColumn<kFunction>([&](auto k) ASCEND_INLINE_LAMBDA {
      if constexpr (kProgram.columns[k].flow == Flow::kOutput) {
        StoreColumn<k>(at, {first.columns[k], second.columns[k]});
      }
    });
    ForEach<kElements>([&](auto k) ASCEND_INLINE_LAMBDA {
      if constexpr (kProgram.elements[k].flow == Flow::kOutput && kFunction == rows::kMap) {
        at.template Store<T>(elements_[k], {first.elements[k], second.elements[k]});
      }
    });
  }

  template <uint32_t k, typename At>
  ASCEND_INLINE Pack LoadColumn(At at) const {
    const TokenColumn& column = run_.token_columns[k];
    if (!kStreams || column.first == nullptr) return LoadFloats(run_.columns[k] + at.column);
    Pack x{};
    if constexpr (kStreams && kProgram.columns[k].flow == Flow::kInput) {
      WithType(column.dtype, [&](auto type) ASCEND_INLINE_LAMBDA {
        const char* row = column.first + row_ * column.row_bytes;
        Prefetch<decltype(type)>(row + kStreamAheadBytes, at);
        x = LoadBeside<decltype(type)>(T::kType, at, row, column.offset);
      });
    }
    return x;
  }

  template <uint32_t k, typename At>
  ASCEND_INLINE void StoreColumn(At at, Pack x) const {
    const TokenColumn& column = run_.token_columns[k];
    if (!kStreams || column.first == nullptr) return StoreFloats(run_.columns[k] + at.column, x);
    WithType(column.dtype, [&](auto type) ASCEND_INLINE_LAMBDA {
      char* row = column.first + row_ * column.row_bytes;
      Prefetch<decltype(type)>(row + kStreamAheadBytes, at);
      StoreBeside<decltype(type)>(T::kType, at, row, x);
    });
  }

  template <uint32_t kFunction, typename Visit>
  static ASCEND_INLINE void ForEachColumn(Visit visit) {
    ForEach<kProgram.column_count>([&](auto k) ASCEND_INLINE_LAMBDA {
      constexpr rows::ColumnOperand kOperand = kProgram.columns[k];
      if constexpr ((kOperand.users & kFunction) != 0 &&
                    (kSumsColumns || kOperand.flow == Flow::kInput)) {
        visit(k);
      }
    });
  }

  // The last function fetches what the next row's stages will need, and the first one the rest.
  static constexpr bool Prefetches(const rows::ElementOperand& operand, uint32_t function) {
    const bool is_last = function * 2 > kProgram.functions;
    if (operand.flow == Flow::kNone || kProgram.functions == rows::kMap) return false;
    const bool for_stages = ((operand.users | operand.loaded_for) & rows::kStages) != 0;
    return for_stages ? is_last : function == rows::kStage0;
  }

  const RowRun& run_;
  const int64_t row_;
  char* elements_[kElements];
  const char* next_[kElements];
  int64_t index_ = 0;
  Operands r_{};
};

template <typename Program>
struct RowTable {
  template <typename T>
  static constexpr RowKernels Make() {
    constexpr bool kCanSum = rows::kDeclared<Program>.has_column_sums;
    return {{RowLoop<Program, T, false>::Run, RowLoop<Program, T, kCanSum>::Run}};
  }
};

}  // namespace
}  // namespace ascend_kernels::cpu
