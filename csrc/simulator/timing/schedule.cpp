// Cores affect each other through memory and meetings alone. So every pipe runs ahead until its
// next copy or meeting, and the copies of all cores are then served in the order in which they
// start.
#include <algorithm>
#include <functional>
#include <queue>
#include <tuple>
#include <utility>

#include "csrc/simulator/timing/memory_system.h"
#include "csrc/simulator/timing/trace.h"

namespace ascend_kernels::timing {
namespace {

using Kind = Step::Kind;

constexpr double kNsPerUs = 1000;
constexpr double kUnknown = -1;
constexpr int kScalar = static_cast<int>(Pipe::kScalar);
constexpr uint32_t kSpansPerCore = 2000;

struct PipeState {
  double ready_ns = 0;  // Its next step may start.
  double done_ns = 0;   // All its steps so far have finished.
  double busy_ns = 0;
  bool parked = false;  // At a copy, until that is the earliest of all.
  std::deque<Step>::const_iterator step;
  std::deque<Transfer>::const_iterator transfer;
};

struct CoreState {
  Trace* trace;
  std::vector<double> token_ns;
  std::array<PipeState, kPipes> pipes;
  uint32_t spans_left;

  bool Finished(int pipe) const { return pipes[pipe].step == trace->steps[pipe].end(); }
};

struct Round {
  uint32_t missing = 0;  // Arrivals.
  double latest_ns = 0;
};

class Scheduler {
 public:
  Scheduler(const ChipModel& chip, const std::vector<Trace*>& traces, const L2Contents& l2)
      : chip_(chip), wave_(std::min<size_t>(traces.size(), chip.cores)), memory_(chip, wave_, l2) {
    for (Trace* trace : traces) {
      const bool shown = trace == traces.front() || trace == traces.back();
      cores_.push_back(
          {trace, std::vector<double>(trace->tokens, kUnknown), {}, shown ? kSpansPerCore : 0});
      for (const uint32_t round : trace->arrivals) {
        if (round >= rounds_.size()) rounds_.resize(round + 1);
        ++rounds_[round].missing;
      }
      for (int pipe = 0; pipe < kPipes; ++pipe) {
        cores_.back().pipes[pipe].step = trace->steps[pipe].begin();
        cores_.back().pipes[pipe].transfer = trace->transfers[pipe].begin();
      }
    }
  }

  double DirtyShare() const { return memory_.DirtyShare(); }

  Result Run() {
    for (uint32_t core = 0; core < wave_; ++core) {
      cores_[core].token_ns[kCoreStart] = StartOfCore(core);
      Advance(core);
    }
    for (;; ServeEarliestCopy()) {
      while (std::exchange(round_is_complete_, false)) {
        for (uint32_t core = 0; core < wave_; ++core) Advance(core);
      }
      if (copies_.empty()) break;
    }

    result_.time_us = (LatestScalarNs() + chip_.launch.tail_ns) / kNsPerUs;
    const uint32_t last = cores_.size() - 1;
    const double restarts_ns = last / wave_ * chip_.launch.restart_ns;
    result_.launch_us = (StartOfCore(last % wave_) + restarts_ns + chip_.launch.tail_ns) / kNsPerUs;
    result_.memory_us = memory_.memory_busy_ns() / kNsPerUs;
    for (CoreState& core : cores_) {
      core.pipes[kScalar].busy_ns = core.trace->scalar_busy_ns;
      for (int pipe = 0; pipe < kPipes; ++pipe) {
        result_.pipe_us[pipe] += core.pipes[pipe].busy_ns / kNsPerUs / wave_;
      }
    }
    return std::move(result_);
  }

 private:
  double StartOfCore(double core) const {
    return chip_.launch.head_ns + chip_.fetch.CrowdNs(wave_) + core * chip_.launch.per_core_ns;
  }

  double LatestScalarNs() const {
    double latest_ns = 0;
    for (const CoreState& core : cores_) {
      latest_ns = std::max(latest_ns, core.pipes[kScalar].ready_ns);
    }
    return latest_ns;
  }

  void Show(uint32_t core, int pipe, double start_ns, double end_ns) {
    if (cores_[core].spans_left == 0 || end_ns <= start_ns) return;
    --cores_[core].spans_left;
    result_.timeline.push_back({core, static_cast<Pipe>(pipe),
                                static_cast<float>(start_ns / kNsPerUs),
                                static_cast<float>((end_ns - start_ns) / kNsPerUs)});
  }

  void Occupy(uint32_t core, int pipe, double start_ns, double end_ns) {
    PipeState& state = cores_[core].pipes[pipe];
    start_ns = std::max(start_ns, state.done_ns);
    if (end_ns <= start_ns) return;
    state.busy_ns += end_ns - start_ns;
    state.done_ns = end_ns;
    Show(core, pipe, start_ns, end_ns);
  }

  // Carries out the pipe's next step, unless that must wait for a time that is not known yet.
  bool TryStep(uint32_t index, int pipe) {
    CoreState& core = cores_[index];
    PipeState& state = core.pipes[pipe];
    if (state.parked || core.Finished(pipe)) return false;
    const Step& step = *state.step;
    const double resumed_ns = core.token_ns[step.resumed];
    if (resumed_ns == kUnknown) return false;
    if (step.kind == Kind::kWait && core.token_ns[step.token] == kUnknown) return false;
    if (step.kind == Kind::kMeet && rounds_[step.token].missing > 0) return false;
    ++state.step;

    const double start_ns = std::max(state.ready_ns, resumed_ns + step.delay_ns);
    if (pipe == kScalar) Show(index, pipe, std::max(state.ready_ns, resumed_ns), start_ns);
    state.ready_ns = start_ns;
    switch (step.kind) {
      case Kind::kCompute:
        state.ready_ns += step.work_ns;
        Occupy(index, pipe, start_ns, state.ready_ns);
        break;
      case Kind::kCopy:
        copies_.emplace(start_ns, index, pipe);
        state.parked = true;
        break;
      case Kind::kSignal:
        core.token_ns[step.token] = std::max(start_ns, state.done_ns);
        break;
      case Kind::kWait:
        state.ready_ns = std::max(start_ns, core.token_ns[step.token]);
        break;
      case Kind::kArrive: {
        Round& round = rounds_[step.token];
        round.latest_ns = std::max({round.latest_ns, start_ns, state.done_ns});
        round_is_complete_ |= --round.missing == 0;
        break;
      }
      case Kind::kMeet:
        state.ready_ns = std::max(start_ns, rounds_[step.token].latest_ns + step.work_ns);
        break;
      case Kind::kBarrier:
        state.ready_ns = std::max(start_ns, state.done_ns);
        break;
    }
    return true;
  }

  void AdvancePipes(uint32_t core) {
    for (bool moved = true; moved;) {
      moved = false;
      for (int pipe = 0; pipe < kPipes; ++pipe) {
        while (TryStep(core, pipe)) moved = true;
      }
    }
  }

  // A block that ends hands its core to the block one wave later.
  void Advance(uint32_t core) {
    for (;; core += wave_) {
      AdvancePipes(core);
      if (core + wave_ >= cores_.size() || !cores_[core].Finished(kScalar)) return;
      cores_[core + wave_].token_ns[kCoreStart] =
          cores_[core].pipes[kScalar].ready_ns + chip_.launch.restart_ns;
    }
  }

  void ServeEarliestCopy() {
    const auto [start_ns, core, pipe] = copies_.top();
    copies_.pop();
    const bool store = static_cast<Pipe>(pipe) == Pipe::kStore;
    const MemorySystem::Served served =
        memory_.Serve(core % wave_, *cores_[core].pipes[pipe].transfer++, store, start_ns);
    Occupy(core, pipe, start_ns, served.done_ns);
    cores_[core].pipes[pipe].ready_ns = served.engine_free_ns;
    cores_[core].pipes[pipe].parked = false;
    Advance(core);
  }

  using PendingCopy = std::tuple<double, uint32_t, int>;  // Start, core and pipe.

  const ChipModel& chip_;
  uint32_t wave_;  // Blocks that run at once.
  MemorySystem memory_;
  std::vector<CoreState> cores_;
  std::vector<Round> rounds_;
  bool round_is_complete_ = false;
  std::priority_queue<PendingCopy, std::vector<PendingCopy>, std::greater<>> copies_;
  Result result_;
};

}  // namespace

Result Schedule(const ChipModel& chip, const std::vector<Trace*>& traces) {
  Scheduler alone(chip, traces, L2Contents{});
  Result result = alone.Run();
  // In a stream of kernels, a launch writes back as much for those before it as it leaves to those
  // after it. That overlaps with its other work, so the time comes from a second schedule.
  const L2Contents left{alone.DirtyShare(), chip.memory.l2_reused_share};
  const Result in_stream = Scheduler(chip, traces, left).Run();
  result.sustained_us = in_stream.time_us;
  result.memory_us = in_stream.memory_us;
  return result;
}

}  // namespace ascend_kernels::timing
