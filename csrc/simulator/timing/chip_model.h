// Every constant of the timing model. docs/timing-model.md says where each comes from.
#pragma once

#include <array>
#include <cmath>
#include <cstdint>

#include "csrc/simulator/timing/recorder.h"

namespace ascend_kernels::timing {

// Cycles for one repeat or register, without bank conflicts.
struct Rate {
  double narrow;  // Elements of up to 16 bits.
  double wide;
};

// These have a unit of their own.
inline bool IsSpecial(Op op) {
  return op == Op::kExp || op == Op::kLn || op == Op::kSqrt || op == Op::kDiv;
}

// The 950's out-of-order execution of register instructions.
struct ScopeModel {
  std::array<double, kOps> result_cycles;  // From an instruction's start until a user's.
  double entry_cycles;                     // Between two instructions that enter the window.
  uint32_t window_instructions;            // Arithmetic, from its entry until its result.
  double issue_cycles;                     // Between the starts of any two arithmetic instructions.
  double special_cycles;                   // And of two special ones.
  double loop_cycles;                      // The least that a loop takes, however short.
  double barrier_cycles;                   // Of LocalMemBar.
};

struct VectorModel {
  double RateOf(Op op, bool wide) const {
    const Rate& rate = rates[static_cast<int>(op)];
    return wide ? rate.wide : rate.narrow;
  }

  // True where a classic call is a loop over registers, ordered by the hardware.
  bool has_registers;
  std::array<Rate, kOps> rates;
  double drain_cycles;        // From the last repeat's issue until its result may be used.
  double instruction_cycles;  // The least that an instruction occupies the pipe.
  uint32_t bank_groups;
  double read_write_conflict_cycles;  // Of a repeat that reads a bank while it is being written.
  double block_stride_cycles;         // Added to a repeat whose blocks are not adjacent.
  ScopeModel scope;
};

// Cycles that the scalar pipe spends on one call.
struct ScalarModel {
  double vector_call;
  double copy_call;
  double flag;
  double ub_access;
  double gm_access;  // That hits the scalar unit's cache.
  double queue_call;
  double branch;  // A comparison in the kernel's own code, with the arithmetic that goes with one.
};

// In a model nearly every launch follows another kernel, so its code is not in the cores' caches. A
// place is a call or a comparison in that code (visited_code.h).
struct FetchModel {
  // What a core waits when it reaches its `place`th new place, counted from 1.
  double StallNs(uint64_t place) const {
    if (place <= free_places) return 0;
    return place <= free_places + slow_places ? slow_ns : later_ns;
  }
  // Cores that fetch one line at once are served in turn, which holds up all of them.
  double CrowdNs(uint32_t cores) const {
    const double others = cores - 1;
    return crowd_ns * std::sqrt(others * std::sqrt(others));
  }

  uint32_t free_places;  // About one line of the cache, whose fetch is part of the launch.
  uint32_t slow_places;  // The next ones, at which the tiling, the stack and the TLB miss too.
  double slow_ns;
  double later_ns;
  double crowd_ns;  // For two cores. It grows as the other cores' number to the power of 3/4.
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
  // In a stream of kernels, this share of L2 holds tensors of the next launch: its inputs, and
  // memory that the allocator hands out again for its outputs.
  double l2_reused_share;
};

struct LaunchModel {
  double head_ns;      // Until the first core starts.
  double per_core_ns;  // Cores start one after another.
  double restart_ns;   // Between two blocks on one core.
  double tail_ns;
  // From the last core's arrival at a barrier until all go on: in hardware, and by polling memory.
  double meeting_ns;
  double polled_meeting_ns;
};

struct ChipModel {
  uint32_t cores;
  double cycles_per_ns;
  VectorModel vector;
  ScalarModel scalar;
  FetchModel fetch;
  CopyModel copy;
  MemoryModel memory;
  LaunchModel launch;
};

const ChipModel& ModelOf(Chip chip);

}  // namespace ascend_kernels::timing
