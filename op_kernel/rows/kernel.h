// The kernel of every row program (program.h). It takes each step through load, compute and store.
//
// Outputs replace inputs in UB, and a slot is loaded again as soon as it has been stored. So the
// parts of a long row are replaced one by one, and UB need not hold two such rows. Large functions
// have few callers, since each call that the compiler inlines is another copy.
#pragma once

#include "op_kernel/rows/compute.h"
#include "op_kernel/rows/loader.h"

namespace ascend_kernels::rows {

template <typename Program, typename T>
class Kernel {
 public:
  __aicore__ inline Kernel(AscendC::TPipe& pipe, const Addresses& addresses, const Tiling& tiling)
      : tiling_(tiling),
        job_(pipe, addresses, tiling),
        index_(job_),
        copies_(job_),
        loader_(pipe, job_, index_),
        computed_(pipe) {}

  __aicore__ inline void Run(AscendC::TPipe& pipe) {
    const int64_t jobs = tiling_.samples * tiling_.bands * tiling_.jobs_across;
    const int64_t cores = AscendC::GetBlockNum();
    // The host starts no core that has no job.
    for (int64_t job = AscendC::GetBlockIdx();;) {
      job_.Choose(job);
      // The first loads are under way while the rest is set up.
      loader_.StartJob();
      RunSteps();
      FinishJob();
      if ((job += cores) >= jobs) break;
      AscendC::PipeBarrier<PIPE_ALL>();
    }
    computed_.Release(pipe);
    loader_.Release(pipe);
  }

 private:
  static constexpr Declaration kProgram = kDeclared<Program>;
  static constexpr bool kHasStages = (kProgram.functions & kStages) != 0;
  static constexpr bool kHasMap = (kProgram.functions & kMap) != 0;
  static constexpr bool kHasValues = kProgram.value_count > 0;
  static constexpr bool kHasRoundedSum = kProgram.has_rounded_sum;
  static constexpr uint32_t kFunctions = kProgram.functions;

  // A tile that is held in its slots has its steps visited twice: for the stages, and for the map.
  __aicore__ inline void RunSteps() {
    Compute<Program, T> compute(job_, index_);
    AttendToJobColumns<Program, Moment::kClear>(job_);
    const bool holds = kHasStages && kHasMap && tiling_.functions == kFunctions;
    const bool relays = kHasRoundedSum && tiling_.relays_addend != 0;
    // A job of one tile has nothing else to overlap the store of a rounded sum with.
    const bool stores_early = relays || (kHasRoundedSum && holds && tiling_.tiles == tiling_.bands);
    bool is_second_visit = false;
    Step step = job_.FirstStep(), first = step;
    for (int64_t steps_left = job_.Steps();;) {
      const bool maps = kHasMap && (holds ? is_second_visit : step.functions == kMap);
      if (!is_second_visit) Receive(step, compute);
      // The early stores must end before their flags are set again, and before they are replaced.
      const bool awaits_stores = stores_early && maps && step.col == 0;
      if (awaits_stores && relays) HandOver<AscendC::HardEvent::MTE3_V>();
      RunFunctions(step, maps, compute);
      if (awaits_stores && !relays) HandOver<AscendC::HardEvent::MTE3_V>();

      const bool is_done = maps || !holds, is_last = job_.IsLastPart(step);
      if (is_done || stores_early) {
        Store(step, stores_early ? (maps ? kMap : kStages) : step.functions);
        if (is_done && is_last) StoreRowResults(step);
        if (is_done && --steps_left == 0) return;
        // A relayed addend's buffer is free for the part after next, and then for the next tile.
        const uint32_t frees_until = maps ? kSlots : tiling_.slots - kSlots;
        if (relays ? step.slot < frees_until : is_done) loader_.Refill();
      }
      if (is_last && !is_done) {
        step = first, is_second_visit = true;
      } else {
        job_.Advance(step);
        if (is_last) first = step, is_second_visit = false;
      }
    }
  }

  __aicore__ inline void Receive(const Step& step, Compute<Program, T>& compute) {
    loader_.Await(step);
    if (job_.StartsTile(step)) compute.StartTile(step);
  }

  __aicore__ inline void RunFunctions(const Step& step, bool maps, Compute<Program, T>& compute) {
    constexpr bool kStagesUseColumns = (kProgram.column_input_users & kStages) != 0;
    if (kStagesUseColumns || maps) loader_.WidenColumns();
    // A launch without stages concludes as a tile starts.
    [[maybe_unused]] bool concludes = (tiling_.functions & kStages) == 0 && step.col == 0;
    if constexpr (kHasStages) {
      if (!maps && step.functions != 0) {
        compute.RunStages(step);
        concludes = job_.IsLastPart(step) && tiling_.launch == Launch::kOnly;
      }
    }
    if constexpr (kHasValues) {
      if (concludes) compute.Conclude(step);
    }
    if constexpr (kHasMap) {
      if (maps) compute.RunMap(step);
    }
  }

  __aicore__ inline void FinishJob() {
    loader_.AwaitColumns();
    if constexpr (kProgram.has_column_sums) {
      if (tiling_.sums_columns == 0) return;
      AttendToJobColumns<Program, Moment::kNarrow>(job_);
      HandOver<AscendC::HardEvent::V_MTE3>();
      AttendToJobColumns<Program, Moment::kStore>(job_);
    }
  }

  // A step with nothing to store passes the flag too: that is how its slot comes free.
  __aicore__ inline void Store(const Step& step, uint32_t functions) {
    computed_.Signal(step.slot);
    computed_.Await(step.slot);
    copies_.template Operands<Direction::kStore>(step, functions);
  }

  __aicore__ inline void StoreRowResults(const Step& step) {
    if (tiling_.launch == Launch::kFirst) {
      copies_.template PartResults<Direction::kStore>(step, job_.first_col / tiling_.result_cols,
                                                      StepsToCover(job_.cols, tiling_.result_cols));
    } else if (job_.first_col == 0 && step.functions == tiling_.functions) {
      copies_.template Values<Direction::kStore>(step);
    }
  }

  const Tiling& tiling_;
  Job job_;
  Index<T> index_;
  StepCopies<Program, T> copies_;
  Loader<Program, T> loader_;
  const Flags<AscendC::HardEvent::V_MTE3> computed_;
};

template <typename Program, DType kType>
__aicore__ inline void Run(const Addresses& addresses, const Tiling& tiling) {
  // The 310P cannot store a tail exactly, and the host never launches this there.
  if constexpr (!ASCEND_IS_310P) RunUnpipelined<Kernel<Program, Element<kType>>>(addresses, tiling);
}

}  // namespace ascend_kernels::rows
