// Cores that wait for each other by reading global memory until it changes.
//
// A core that may be waiting lets the others run first. Of those that wait, the one whose own time
// is earliest looks next, so each gets as many looks as it would beside the others on an NPU.
#pragma once

#include <map>
#include <unordered_map>
#include <vector>

#include "csrc/simulator/checks/watchdog.h"
#include "csrc/simulator/core/core.h"

namespace ascend_kernels::sim {

// One occasion on which cores meet.
struct Round {
  uint32_t number;
  int64_t arrivals = 0;
  CoreClocks complete = {};  // What the cores that arrived had seen completed.
  double earliest_ns = 0;    // Of the last arrival.
};

// The uncached writes to one address. Their core may have run ahead, so they are kept until each
// reader's own time reaches them.
struct Flag {
  struct Write {
    Round round;
    int bytes;
    uint64_t replaced;
  };

  std::vector<Write> writes;
  std::map<int64_t, size_t> seen;  // How many of them, by core.
};

// What a core that polls a flag is waiting for.
struct News {
  const Flag* flag = nullptr;
  size_t seen = 0;

  bool HasCome() const { return flag != nullptr && flag->writes.size() > seen; }
};

class Polling {
 public:
  // Before the running core reads at `address`. Other cores may run meanwhile.
  Look BeforeRead(Core& core, Way way, uintptr_t address);
  void BeforeWrite(Core& core, uintptr_t address, int64_t bytes);
  // The running core's uncached read found what it had found before.
  void NoteUnanswered(const Core& core, uintptr_t address);

  std::unordered_map<uintptr_t, Flag> flags;
  uint32_t settled_rounds = 0;  // Every core sees the writes that are numbered below this.
  Watchdog watchdog;

 private:
  struct Waiter {
    int64_t core;
    Stamp stamp;
    Call call;
  };

  std::map<uintptr_t, Waiter> unanswered_;  // By address, until something writes there.
};

}  // namespace ascend_kernels::sim
