// The cores of one launch. Each runs until it ends or may be waiting for others, and then the next
// does. Blocks beyond the chip's cores form later waves, each of which starts when the last has
// ended.
#pragma once

#include <list>
#include <map>
#include <memory>
#include <optional>

#include "csrc/simulator/core/core.h"
#include "csrc/simulator/core/fiber.h"
#include "csrc/simulator/core/polling.h"

namespace ascend_kernels::sim {

// Kept between launches: most of a core is tables that never need clearing.
struct CorePool {
  InstructionLog log;
  std::vector<std::unique_ptr<Core>> cores;
};

// A flag by which cores meet again and again.
struct MeetingPlace {
  std::map<int64_t, Round> rounds;
  std::map<int64_t, int64_t> arrivals, waits;  // So far, by core.
};

class Launch {
 public:
  Launch(const LaunchOptions& options, CorePool& pool, GlobalMemory& memory, int64_t cores,
         Closure kernel);
  LaunchResult Run();

  // Lets the other cores run until `round` has that many arrivals. Fails if it never will.
  void Await(const Round& round, int64_t arrivals);

  // Lets the other cores run until each has ended, waits too, or is no earlier than this one.
  void Yield(const News& news);
  // The running core has done something that another may be waiting for.
  void NoteSignal() { quiet_looks_ = running_->free_looks = 0; }

  Round NewRound();
  uint32_t rounds() const { return rounds_; }
  // Numbers the round, if it is new.
  Round& RoundAt(MeetingPlace& place, int64_t index);

  std::map<std::pair<MeetingKind, uint64_t>, MeetingPlace> places;
  Polling polling;

 private:
  // A core that has started. Only those that start while another waits need a stack of their own.
  struct Turn {
    Core* core;
    std::optional<Fiber> fiber;
    const Round* awaited = nullptr;
    int64_t arrivals = 0;
    std::optional<News> polls;  // While it yields.
    int64_t free_looks = 0;     // Before it yields again.

    bool IsWaiting() const { return polls || (awaited != nullptr && awaited->arrivals < arrivals); }
  };

  void Suspend(Turn& turn);
  bool RunAnother(bool stack_is_taken);
  bool ReleaseEarliestPoller();
  Turn& StartNext();
  void SwitchTo(Turn& turn);
  void RunKernel(Turn& turn);
  [[noreturn]] void FailHang(Turn& turn);

  const LaunchOptions& options_;
  CorePool& pool_;
  GlobalMemory& memory_;
  const int64_t cores_;
  const Closure kernel_;
  timing::Recorder recorder_;
  std::vector<Core*> idle_;
  std::list<Turn> turns_;
  Turn* running_ = nullptr;
  uint32_t rounds_ = 0;
  int64_t started_ = 0, ub_bytes_ = 0;
  int64_t quiet_looks_ = 0;  // Since any core wrote or arrived.
};

}  // namespace ascend_kernels::sim
