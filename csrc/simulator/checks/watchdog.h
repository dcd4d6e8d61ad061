// Decides that a wait will never end. No test can be sure of that, so it limits how long the cores
// may go on reading the same places while no block ends and none comes to a new place.
#pragma once

#include <algorithm>
#include <cstdint>

namespace ascend_kernels::sim {

class Watchdog {
 public:
  void NoteProgress() { *this = {}; }

  // A repeated look, after so much effort: a unit is about what a bare look costs the simulator.
  // It is `hopeful` if the core's loop is counting, or if a write is on its way to it.
  bool Expires(double effort, bool hopeful) {
    effort_ += std::min(effort, kMostEffort / kFewestLooks);
    hopeless_looks_ = hopeful ? 0 : hopeless_looks_ + 1;
    return effort_ > kMostEffort || hopeless_looks_ > kMostHopelessLooks;
  }

 private:
  static constexpr double kMostEffort = 1 << 27;  // Some seconds, and at most 400 MB of trace.
  static constexpr int64_t kMostHopelessLooks = 1 << 21;
  // Long work between a few looks is not a wait.
  static constexpr int64_t kFewestLooks = 4096;

  double effort_ = 0;
  int64_t hopeless_looks_ = 0;
};

}  // namespace ascend_kernels::sim
