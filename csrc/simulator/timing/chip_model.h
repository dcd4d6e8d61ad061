// Every constant of the timing model. docs/timing-model.md says where each comes from.
#pragma once

#include <array>
#include <cstdint>

#include "csrc/simulator/timing/recorder.h"

namespace ascend_kernels::timing {

// Cycles for one repeat or register, without bank conflicts.
struct Rate {
  double narrow;  // Elements of up to 16 bits.
  double wide;
};

struct VectorModel {
  // True where a classic call is a loop over registers, ordered by the hardware.
  bool has_registers;
  std::array<Rate, kOps> rates;
  double drain_cycles;        // From the last repeat's issue until its result may be used.
  double instruction_cycles;  // The least that an instruction occupies the pipe.
  uint32_t bank_groups;
  double read_write_conflict_cycles;  // Of a repeat that reads a bank while it is being written.
  double block_stride_cycles;         // Added to a repeat whose blocks are not adjacent.
  // A register loop overlaps its iterations fully only while they fit the issue window.
  double window_instructions;
  double long_loop_slowdown;
};

// Cycles that the scalar pipe spends on one call.
struct ScalarModel {
  double vector_call;
  double copy_call;
  double flag;
  double ub_access;
  double gm_access;
};

// One core's copy engines.
struct CopyModel {
  double copy_cycles;   // The least interval between two copies.
  double burst_cycles;  // And between two bursts of a copy.
  double miss_latency_ns;
  double hit_latency_ns;
  double store_latency_ns;
  double miss_bytes_per_ns;
  double hit_bytes_per_ns;
  double store_bytes_per_ns;
};

// What all cores share.
struct MemoryModel {
  double memory_bytes_per_ns;
  // Memory has many channels, which are all busy only when requests queue. It works at
  // `idle_efficiency` with no queue, and halfway from there to full speed at a wait of `ramp_ns`.
  double idle_efficiency;
  double ramp_ns;
  double write_cost;              // Of a byte written to memory, in bytes read.
  uint32_t max_piece_bytes;       // A burst moves in aligned pieces of 128 bytes up to this size.
  double min_bypass_piece_bytes;  // What the smallest piece costs when it bypasses L2.
  double same_line_slowdown;      // Of a copy that starts where another core's is in flight.
  double l2_bytes_per_ns;
  uint64_t l2_usable_bytes;
};

struct LaunchModel {
  double head_ns;      // Until the first core starts.
  double per_core_ns;  // Cores start one after another.
  double restart_ns;   // Between two blocks on one core.
  double tail_ns;
};

struct ChipModel {
  uint32_t cores;
  double cycles_per_ns;
  VectorModel vector;
  ScalarModel scalar;
  CopyModel copy;
  MemoryModel memory;
  LaunchModel launch;
};

const ChipModel& ModelOf(Chip chip);

}  // namespace ascend_kernels::timing
