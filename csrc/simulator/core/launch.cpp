#include "csrc/simulator/core/launch.h"

#include <algorithm>
#include <utility>

#include "csrc/simulator/checks/error.h"
#include "csrc/simulator/core/guard.h"

namespace ascend_kernels::sim {
namespace {

// Changing cores is slow, so while nothing happens each may run ahead by this share of the looks.
constexpr int64_t kQuietLooksPerFreeLook = 256;
// A core whose flag has been written goes first unless it is so far ahead. A chain of waits then
// unwinds without using up the others' looks, and yet a busy pair cannot starve a third core.
constexpr double kLeadOfNewsNs = 1e6;
// In the watchdog's units. A round keeps a clock for each core.
constexpr double kSwitchEffort = 32, kRoundEffort = 48, kRoundEffortPerCore = 6;

}  // namespace

Launch::Launch(const LaunchOptions& options, CorePool& pool, GlobalMemory& memory, int64_t cores,
               Closure kernel)
    : options_(options),
      pool_(pool),
      memory_(memory),
      cores_(cores),
      kernel_(kernel),
      recorder_(options.chip->timing, cores) {
  for (auto core = pool.cores.rbegin(); core != pool.cores.rend(); ++core) {
    idle_.push_back(core->get());
  }
  memory.StartLaunch(cores, pool.log.now);
}

LaunchResult Launch::Run() {
  RunGuarded([this] {
    while (RunAnother(/*stack_is_taken=*/false)) continue;
  });
  if (!turns_.empty()) FailHang(turns_.front());
  return {static_cast<uint32_t>(cores_), static_cast<uint32_t>(ub_bytes_), recorder_.Finish()};
}

Round Launch::NewRound() {
  running_->core->looks.other_effort += kRoundEffort + kRoundEffortPerCore * cores_;
  return {rounds_++};
}

Round& Launch::RoundAt(MeetingPlace& place, int64_t index) {
  const auto found = place.rounds.find(index);
  return found != place.rounds.end() ? found->second : place.rounds[index] = NewRound();
}

void Launch::Await(const Round& round, int64_t arrivals) {
  Turn& turn = *running_;
  turn.awaited = &round;
  turn.arrivals = arrivals;
  turn.free_looks = 0;
  Suspend(turn);
}

void Launch::Yield(const News& news) {
  Turn& turn = *running_;
  ++quiet_looks_;
  if (turn.free_looks-- > 0) return;
  turn.polls = news;
  Suspend(turn);
}

void Launch::Suspend(Turn& turn) {
  while (turn.IsWaiting()) {
    if (turn.fiber) {
      turn.fiber->Pause();
    } else if (!RunAnother(/*stack_is_taken=*/true)) {
      FailHang(turn);
    }
  }
  SwitchTo(turn);
}

bool Launch::RunAnother(bool stack_is_taken) {
  const auto ready = std::find_if(turns_.begin(), turns_.end(),
                                  [](const Turn& turn) { return turn.fiber && !turn.IsWaiting(); });
  const bool wave_is_full = started_ % options_.chip->platform.cores == 0 && !turns_.empty();
  if (ready != turns_.end()) {
    SwitchTo(*ready);
    ready->fiber->Resume();
  } else if (started_ == cores_ || wave_is_full) {
    return ReleaseEarliestPoller();
  } else if (Turn& turn = StartNext(); stack_is_taken) {
    turn.fiber.emplace([this, &turn] { RunKernel(turn); }).Resume();
  } else {
    RunKernel(turn);
  }
  if (running_->core == nullptr) {
    turns_.remove_if([](const Turn& turn) { return turn.core == nullptr; });
    running_ = nullptr;
  }
  return true;
}

bool Launch::ReleaseEarliestPoller() {
  Turn* earliest = nullptr;
  double earliest_ns = 0;
  for (Turn& turn : turns_) {
    if (!turn.polls) continue;
    const double ns = turn.core->recorder->EarliestNs() - turn.polls->HasCome() * kLeadOfNewsNs;
    if (earliest == nullptr || ns < earliest_ns) earliest = &turn, earliest_ns = ns;
  }
  if (earliest == nullptr) return false;
  earliest->polls.reset();
  earliest->free_looks = quiet_looks_ / kQuietLooksPerFreeLook / turns_.size();
  return true;
}

Launch::Turn& Launch::StartNext() {
  // Each wave counts its time from 0, and starts after all that the earlier ones wrote.
  if (started_ % options_.chip->platform.cores == 0) polling.settled_rounds = rounds_;
  if (idle_.empty()) {
    idle_.push_back(pool_.cores.emplace_back(std::make_unique<Core>(pool_.log)).get());
  }
  Turn& turn = turns_.emplace_back();
  turn.core = idle_.back();
  idle_.pop_back();
  turn.core->Start(*this, options_, memory_, recorder_.Core(started_), started_, cores_);
  ++started_;
  SwitchTo(turn);
  return turn;
}

void Launch::SwitchTo(Turn& turn) {
  if (running_ == &turn) return;
  turn.core->looks.other_effort += kSwitchEffort;
  running_ = &turn;
  running_core = turn.core;
  memory_.order.Switch(turn.core->index, pool_.log.now);
}

void Launch::RunKernel(Turn& turn) {
  turn.core->first_frame = reinterpret_cast<uintptr_t>(__builtin_frame_address(0));
  turn.core->recorder->StartKernel(turn.core->first_frame);
  kernel_();
  turn.core->Finish();
  polling.watchdog.NoteProgress();
  ub_bytes_ = std::max(ub_bytes_, turn.core->buffers.peak_bytes());
  idle_.push_back(std::exchange(turn.core, nullptr));
}

void Launch::FailHang(Turn& turn) {
  SwitchTo(turn);
  Fail("it would hang: %ld of the %ld cores that it waits for ever arrive", turn.awaited->arrivals,
       turn.arrivals);
}

}  // namespace ascend_kernels::sim
