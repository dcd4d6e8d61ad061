// The kernel of every row program (program.h). It takes each step through load, compute and store.
//
// Outputs replace inputs in UB, and a slot is loaded again as soon as it has been stored. So the
// parts of a long row are replaced one by one, and UB need not hold two such rows.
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
        loader_(pipe, job_, index_) {}

  __aicore__ inline void Run(AscendC::TPipe& pipe) {
    const int64_t jobs = tiling_.samples * tiling_.bands * tiling_.jobs_across;
    const int64_t cores = AscendC::GetBlockNum();
    // The first loads are under way while the rest is set up.
    job_.Choose(AscendC::GetBlockIdx());
    loader_.StartJob();
    const ComputedFlags computed(pipe, tiling_.slots);
    Compute<Program, T> compute(job_, index_);
    RunJob(compute, computed);
    for (int64_t job = AscendC::GetBlockIdx() + cores; job < jobs; job += cores) {
      AscendC::PipeBarrier<PIPE_ALL>();
      job_.Choose(job);
      loader_.StartJob();
      RunJob(compute, computed);
    }
    computed.Release(pipe);
    loader_.Release(pipe);
  }

 private:
  using ComputedFlags = Flags<AscendC::HardEvent::V_MTE3>;
  static constexpr Declaration kProgram = kDeclared<Program>;

  __aicore__ inline void RunJob(Compute<Program, T>& compute, const ComputedFlags& computed) {
    AttendToJobColumns<Program, Moment::kClear>(job_);
    // A rounded sum is also stored early by a job of one tile, which has nothing else to overlap.
    const bool relays = kProgram.has_rounded_sum && tiling_.relays_addend != 0;
    const bool stores_early =
        relays || (kProgram.has_rounded_sum && tiling_.tiles == tiling_.bands &&
                   tiling_.functions == kProgram.functions);
    for (Step step = job_.FirstStep(); step.tile < tiling_.tiles; job_.Advance(step)) {
      if ((step.functions & kStages) == 0) {
        Await(step, compute);
        if (job_.StartsTile(step)) compute.Conclude(step);
      } else if ((step.functions & kMap) == 0) {
        Reduce(step, compute);
      } else if (step.col == 0) {
        for (Step part = step; part.tile == step.tile; job_.Advance(part)) {
          Reduce(part, compute, stores_early ? &computed : nullptr);
          // This has freed the buffer in which the part after next takes its addend.
          if (relays && part.slot + kSlots < tiling_.slots) loader_.Refill();
        }
      }
      // The early stores must end before their flags are set again, and before they are replaced.
      const bool awaits_stores = stores_early && step.col == 0;
      if (awaits_stores && relays) HandOver<AscendC::HardEvent::MTE3_V>();
      Map(step, compute);
      if (awaits_stores && !relays) HandOver<AscendC::HardEvent::MTE3_V>();
      Store(step, stores_early ? kMap : step.functions, computed);
      if (job_.IsLastPart(step)) StoreRowResults(step);
      if (!relays || step.slot < kSlots) loader_.Refill();
    }
    loader_.AwaitColumns();
    if (kProgram.has_column_sums && tiling_.sums_columns != 0) {
      AttendToJobColumns<Program, Moment::kNarrow>(job_);
      HandOver<AscendC::HardEvent::V_MTE3>();
      AttendToJobColumns<Program, Moment::kStore>(job_);
    }
  }

  __aicore__ inline void Await(const Step& step, Compute<Program, T>& compute) {
    loader_.Await(step);
    if (job_.StartsTile(step)) compute.StartTile(step);
  }

  __aicore__ inline void Reduce(const Step& step, Compute<Program, T>& compute,
                                const ComputedFlags* for_early_store = nullptr) {
    if constexpr ((kProgram.functions & kStages) != 0) {
      Await(step, compute);
      if constexpr ((kProgram.column_input_users & kStages) != 0) loader_.AwaitColumns();
      compute.RunStages(step);
      if (for_early_store != nullptr) Store(step, kStages, *for_early_store);
      if (job_.IsLastPart(step) && tiling_.launch == Launch::kOnly) compute.Conclude(step);
    }
  }

  __aicore__ inline void Map(const Step& step, Compute<Program, T>& compute) {
    if constexpr ((kProgram.functions & kMap) != 0) {
      if ((step.functions & kMap) == 0) return;
      loader_.AwaitColumns();
      compute.RunMap(step);
    }
  }

  // A step with nothing to store passes the flag too: that is how its slot comes free.
  __aicore__ inline void Store(const Step& step, uint32_t functions,
                               const ComputedFlags& computed) {
    computed.Signal(step.slot);
    computed.Await(step.slot);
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
};

template <typename Program, DType kType>
__aicore__ inline void Run(const Addresses& addresses, const Tiling& tiling) {
  // The 310P cannot store a tail exactly, and the host never launches this there.
  if constexpr (!ASCEND_IS_310P) RunUnpipelined<Kernel<Program, Element<kType>>>(addresses, tiling);
}

}  // namespace ascend_kernels::rows
