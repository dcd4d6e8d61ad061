// Keeps a row kernel's slots filled, ahead of its computing.
#pragma once

#include "op_kernel/rows/columns.h"
#include "op_kernel/rows/copies.h"
#include "op_kernel/rows/flags.h"
#include "op_kernel/rows/index.h"

namespace ascend_kernels::rows {

template <typename Program, typename T>
class Loader {
 public:
  __aicore__ inline Loader(AscendC::TPipe& pipe, Job& job, Index<T>& index)
      : job_(job),
        tiling_(job.tiling),
        index_(index),
        copies_(job),
        loaded_(pipe),
        columns_loaded_(pipe),
        stored_(pipe) {}

  // The column operands go second, since the first stage can often start without them.
  __aicore__ inline void StartJob() {
    next_ = job_.FirstStep();
    steps_left_ = job_.Steps();
    columns_are_awaited_ = false;
    const uint32_t taken = kProgram.has_rounded_sum && tiling_.relays_addend != 0 ? kSlots : 0;
    bool is_first = true;
    do {
      LoadNext();
      if (is_first) {
        AttendToJobColumns<Program, Moment::kLoad>(job_);
        columns_loaded_.Signal(0);
      }
      is_first = false;
    } while (steps_left_ > 0 && next_.slot != taken);
  }

  // The three of these hold the vector pipe. The last two act once in a job.
  __aicore__ inline void Await(const Step& step) const { loaded_.Await(step.slot); }
  __aicore__ inline void AwaitColumns() {
    if (!columns_are_awaited_) columns_loaded_.Await(0);
    columns_are_awaited_ = true;
  }
  __aicore__ inline void WidenColumns() {
    if (columns_are_awaited_) return;
    AwaitColumns();
    AttendToJobColumns<Program, Moment::kWiden>(job_);
  }

  // Loads the next step, once the stores issued so far have ended.
  __aicore__ inline void Refill() {
    if (steps_left_ == 0) return;
    stored_.Signal(next_.slot);
    stored_.Await(next_.slot);
    LoadNext();
  }

  __aicore__ inline void Release(AscendC::TPipe& pipe) const {
    loaded_.Release(pipe);
    columns_loaded_.Release(pipe);
    stored_.Release(pipe);
  }

 private:
  static constexpr Declaration kProgram = kDeclared<Program>;

  __aicore__ inline void LoadNext() {
    copies_.template Operands<Direction::kLoad>(next_, next_.functions);
    if (job_.StartsTile(next_)) {
      copies_.template Values<Direction::kLoad>(next_);
      if (tiling_.launch == Launch::kSecond) {
        copies_.template PartResults<Direction::kLoad>(next_, 0, tiling_.results);
      }
      if constexpr (kProgram.has_index) {
        index_.Read(next_);
        if (tiling_.launch != Launch::kFirst) LoadPicked();
      }
    }
    loaded_.Signal(next_.slot);
    if (--steps_left_ > 0) job_.Advance(next_);
  }

  template <uint32_t k = 0>
  __aicore__ inline void LoadPicked() {
    if constexpr (k < kProgram.value_count) {
      constexpr RowValue kValue = kProgram.values[k];
      if constexpr (kValue.source == Source::kAtIndex) index_.LoadPicked(next_, kValue.from);
      LoadPicked<k + 1>();
    }
  }

  Job& job_;
  const Tiling& tiling_;
  Index<T>& index_;
  StepCopies<Program, T> copies_;
  const Flags<AscendC::HardEvent::MTE2_V> loaded_;
  const Flags<AscendC::HardEvent::MTE2_V, 1> columns_loaded_;
  const Flags<AscendC::HardEvent::MTE3_MTE2> stored_;
  Step next_ = {};
  int64_t steps_left_ = 0;  // To load.
  bool columns_are_awaited_ = false;
};

}  // namespace ascend_kernels::rows
