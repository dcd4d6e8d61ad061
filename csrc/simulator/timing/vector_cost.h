// How long vector work occupies its pipe.
#pragma once

#include <array>
#include <cstdint>

#include "csrc/simulator/timing/chip_model.h"
#include "csrc/simulator/timing/recorder.h"

namespace ascend_kernels::timing {

// Cycles to issue every repeat, bank conflicts included and the pipe's drain left out.
double InstructionCycles(const VectorModel& model, const VectorInstruction& instruction);

// The same for a register scope, from its instruction counts by Op and width.
double ScopeCycles(const VectorModel& model,
                   const std::array<std::array<uint32_t, 2>, kOps>& counts);

// The vector instructions that may still be in the pipe.
class InFlight {
 public:
  // Adds an instruction. True if it needs a barrier first, which leaves it alone in the pipe.
  bool AddAfterBarrier(const VectorInstruction& instruction);
  void Clear() { added_ = 0; }

 private:
  struct Range {
    uint32_t begin;
    uint32_t end;
    bool Overlaps(const Range& other) const { return begin < other.end && other.begin < end; }
  };
  struct Footprint {
    Range written;
    std::array<Range, 3> read;
  };
  // Anything older has drained, however short the instructions since.
  static constexpr uint32_t kDepth = 8;

  std::array<Footprint, kDepth> recent_;
  uint32_t added_ = 0;
};

}  // namespace ascend_kernels::timing
