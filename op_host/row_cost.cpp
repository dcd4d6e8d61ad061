#include "op_host/row_cost.h"

#include <algorithm>
#include <cmath>

#include "op_host/rows.h"
#include "op_host/tile_shape.h"

namespace ascend_kernels::rows {
namespace {

constexpr int64_t kBarrierCycles = 22;
constexpr int64_t kStepCycles = 40;
constexpr int64_t kValueCycles = 45;    // Of reducing, computing and spreading one.
constexpr double kLatencyCycles = 500;  // Of a load and a store.
constexpr double kCoreBytesPerCycle = 50;
constexpr double kMemoryBytesPerCycle = 740;
constexpr double kCostOfL2Byte = 0.3;

// How many element operands those functions use.
int64_t Touched(const Declaration& program, uint32_t functions) {
  return std::count_if(program.elements, program.elements + kMaxElements, [&](const auto& operand) {
    return ((operand.users | operand.loaded_for) & functions) != 0;
  });
}

// Of the vector unit, for one tile.
double ComputeCycles(const Problem& problem, const Tiling& t, int64_t parts,
                     const Platform& platform) {
  const Declaration& program = problem.program;
  const uint32_t functions = FunctionsOf(t);
  int64_t passes = ((functions & kStages) != 0 ? program.of_stages.passes : 0) +
                   ((functions & kMap) != 0 ? program.of_map.passes : 0);
  const double repeats = 1.0 * t.tile_rows * RoundUp(t.job_cols, 16) / kLanes;
  const double fixed = kValueCycles * (program.value_count + 1) + kStepCycles * parts;
  const int64_t pieces =
      parts * CeilDiv(t.tile_rows, t.piece_rows) * CeilDiv(t.part_cols, t.piece_cols);
  int64_t casts = 0;
  for (uint32_t k = 0; k < program.column_count; ++k) {
    if ((t.per_piece >> k & 1) != 0)
      casts += __builtin_popcount(program.columns[k].users & functions);
  }
  if (platform.arch == Arch::k950)
    return (passes + casts) * repeats + 60 * (1 + casts) * pieces + fixed;

  // Some passes share a barrier, and so do the casts of the elements before a function.
  double barriers = 0.85 * passes + casts;
  if (problem.dtype != DType::kFloat32) {
    casts += t.keeps_floats
                 ? Touched(program, functions)
                 : Touched(program, functions & kStages) + Touched(program, functions & kMap);
    if (!t.keeps_floats) passes += program.repeated_passes;
    barriers += 2 + !t.keeps_floats + 2 * program.has_rounded_sum;
  }
  // Arithmetic with each row's value takes several calls (strided_calls.h), and meets conflicts.
  const int64_t calls =
      std::min<int64_t>(kBarrierCycles * (t.pitch / kLanes), 10 * t.piece_rows - 10);
  const double each_piece = kBarrierCycles * barriers + calls * program.spread_count;
  return (1.2 * passes + casts) * repeats + each_piece * pieces + fixed;
}

// Of two pipes that are about equally busy, each sometimes waits for the other.
double Overlapped(double first, double second) {
  return std::pow(std::pow(first, 8) + std::pow(second, 8), 1.0 / 8);
}

}  // namespace

int64_t BytesPerElement(const Problem& problem, const Tiling& t) {
  int64_t bytes = Touched(problem.program, FunctionsOf(t)) * ElementBytes(problem.dtype);
  for (const ColumnTiling& column : t.columns) {
    if (column.holding == Holding::kPerStep) bytes += ElementBytes(column.dtype);
  }
  return bytes;
}

double Cycles(const Problem& problem, const Tiling& t, const Platform& platform) {
  const int64_t parts = CeilDiv(t.job_cols, t.part_cols),
                element_bytes = ElementBytes(problem.dtype);
  const int64_t across = t.samples * t.jobs_across, jobs = across * t.bands;
  const int64_t waves = CeilDiv(jobs, platform.cores), turns = CeilDiv(t.tiles, t.bands);
  const double compute = ComputeCycles(problem, t, parts, platform);
  const double reread = t.rereads ? kCostOfL2Byte * (Touched(problem.program, kMap) - 1) : 0;
  const double bytes =
      (BytesPerElement(problem, t) + reread * element_bytes) * t.tile_rows * t.job_cols;

  // Memory is slower with a short queue: with short copies, or with few slots on their way.
  const int64_t held = t.functions == (problem.program.functions | kMap) ? parts : 1;
  const int64_t steps = parts * (1 + t.rereads);
  const double copy_bytes = 1.0 * t.tile_rows * t.pitch * element_bytes;
  const double waiting_bytes = bytes / steps * (t.relays_addend ? 1 : t.slots - (held + 1) / 2.0);
  const double slowdown =
      1 + 2000 / (copy_bytes + 8000) + (turns * steps > held) * 1000 / (waiting_bytes + 8000);
  const double memory =
      slowdown * bytes * across * t.tiles / (waves * turns) / kMemoryBytesPerCycle;
  const double copies = std::max(memory, bytes / (1.4 * kCoreBytesPerCycle)) + kStepCycles * steps;
  // The first load and the last store overlap nothing, but for a sum that is stored early.
  const double exposed = bytes / parts * (problem.program.has_rounded_sum && turns == 1 ? 0.75 : 1);
  // The column operands are loaded before the second part, and delay it.
  const double columns =
      parts > 1 && problem.program.column_count > 0 ? 0.5 * t.job_cols * element_bytes : 0;
  const double ends = kLatencyCycles * (1 + t.rereads) + (exposed + columns) / kCoreBytesPerCycle;
  const double period =
      t.slots == 1 ? compute + std::max(steps * kLatencyCycles + bytes / kCoreBytesPerCycle, copies)
                   : Overlapped(compute, copies);
  const double last = t.slots == 1 && steps > 1 ? period : std::max(compute + ends, memory);

  // Only the cores that start first take a tile in the last turn.
  const double start = CoreStartCycles(platform);
  const int64_t cores = std::min<int64_t>(jobs, platform.cores);
  const int64_t in_last_turn = std::min(across * (t.tiles - (turns - 1) * t.bands), cores);
  const double delay = std::max(in_last_turn * start, cores * start - compute);
  return delay + waves * ((turns - 1) * period + last);
}

}  // namespace ascend_kernels::rows
