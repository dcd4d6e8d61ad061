// L2 and memory, which serve the copies of all cores in the order in which they start.
#pragma once

#include <cstdint>
#include <vector>

#include "csrc/simulator/timing/chip_model.h"
#include "csrc/simulator/timing/l2_cache.h"
#include "csrc/simulator/timing/recorder.h"

namespace ascend_kernels::timing {

class MemorySystem {
 public:
  struct Served {
    double engine_free_ns;  // The core's next copy may start, while this one's data is on its way.
    double done_ns;
  };

  MemorySystem(const ChipModel& chip, uint32_t cores, const L2Contents& l2);

  Served Serve(uint32_t core, const Transfer& transfer, bool store, double start_ns);
  double memory_busy_ns() const { return memory_busy_ns_; }
  double DirtyShare() const { return cache_.DirtyShare(); }

 private:
  // Bytes that a copy moves, in whole pieces.
  struct Traffic {
    double l2 = 0;      // Hits and absorbed stores.
    double memory = 0;  // Misses and bypassing stores.
    double written_back = 0;
  };
  struct LatestCopy {
    uint64_t base = 0;
    uint64_t line = 0;
    double done_ns = 0;
  };

  Traffic Route(const Transfer& transfer, bool store);
  bool SharesLine(uint32_t core, const LatestCopy& copy, double start_ns) const;
  double Queue(double memory_bytes, double hit_bytes, double start_ns);

  const ChipModel& chip_;
  L2Cache cache_;
  std::vector<LatestCopy> latest_;
  double store_free_ns_ = 0;
  double memory_free_ns_ = 0;
  double memory_busy_ns_ = 0;
};

}  // namespace ascend_kernels::timing
