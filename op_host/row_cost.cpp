#include "op_host/row_cost.h"

#include <algorithm>
#include <cmath>

#include "op_host/rows.h"
#include "op_host/tile_shape.h"

namespace ascend_kernels::rows {
namespace {

constexpr int64_t kBarrierCycles = 22;
constexpr int64_t kStepCycles = 40;
constexpr int64_t kIndexCycles = 100;      // Of reading a row's index, and asking for its element.
constexpr int64_t kReductionCycles = 7;    // For up to 64 results, on the 910B.
constexpr int64_t kValueCycles = 45;       // Of reducing, computing and spreading one.
constexpr double kLatencyCycles = 500;     // Of a load and a store.
constexpr double kFetchCycles = 4000;      // Between a core's first load and its first computing.
constexpr double kLoopFetchCycles = 600;   // Of the code that only a job of several steps reaches.
constexpr double kSumLaunchCycles = 3200;  // That kernel has far less code to fetch.
constexpr double kCoreBytesPerCycle = 50;
constexpr double kMemoryBytesPerCycle = 740;
constexpr double kCostOfL2Byte = 0.3, kReusedShareOfL2 = 0.055;

// How many element operands those functions use.
int64_t Touched(const Declaration& program, uint32_t functions) {
  return std::count_if(program.elements, program.elements + kMaxElements, [&](const auto& operand) {
    return ((operand.users | operand.loaded_for) & functions) != 0;
  });
}

int64_t Loaded(const Declaration& program, uint32_t functions) {
  return std::count_if(program.elements, program.elements + kMaxElements,
                       [&](const auto& operand) { return (operand.loaded_for & functions) != 0; });
}

int64_t Passes(const Declaration& program, uint32_t functions) {
  return ((functions & kStages) != 0 ? program.of_stages.passes : 0) +
         ((functions & kMap) != 0 ? program.of_map.passes : 0);
}

// Of the vector unit, for one tile.
double ComputeCycles(const Problem& problem, const Tiling& t, int64_t parts,
                     const Platform& platform) {
  const Declaration& program = problem.program;
  const uint32_t functions = FunctionsOf(t);
  int64_t passes = Passes(program, functions);
  const double repeats = 1.0 * t.tile_rows * RoundUp(t.job_cols, 16) / kLanes;
  const double fixed = kValueCycles * (program.value_count + 1) + kStepCycles * parts +
                       kIndexCycles * program.has_index * t.tile_rows;
  const int64_t pieces =
      parts * CeilDiv(t.tile_rows, t.piece_rows) * CeilDiv(t.part_cols, t.piece_cols);
  int64_t casts = 0;
  for (uint32_t k = 0; k < program.column_count; ++k) {
    if ((t.per_piece >> k & 1) != 0)
      casts += __builtin_popcount(program.columns[k].users & functions);
  }
  if (platform.arch == Arch::k950) {
    // Each function loads its registers anew.
    passes += 2 * __builtin_popcount(functions);
    return (passes + casts) * repeats + 60 * (1 + casts) * pieces + fixed;
  }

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
  const int64_t widest = (functions & kStage1) != 0 ? kLanes * kLanes : kGroupCols;  // reduction.h
  const int64_t groups = (functions & kStages) != 0 ? CeilDiv(t.job_cols, widest) : 0;
  const int64_t reductions = kReductionCycles * program.accumulator_count * t.tile_rows * groups;
  return (1.1 * passes + casts) * repeats + reductions + each_piece * pieces + fixed;
}

// Of the memory that all cores share, for a launch that moves `bytes` for each tile of a job.
double MemoryCycles(const Problem& problem, const Tiling& t, double bytes,
                    const Platform& platform) {
  const int64_t parts = CeilDiv(t.job_cols, t.part_cols), steps = parts * (1 + t.rereads);
  const int64_t held = (t.functions & kStages) != 0 && (t.functions & kMap) != 0 ? parts : 1;
  // It is slower with a short queue: with short copies, or with few slots on their way.
  const double copy_bytes = 1.0 * t.tile_rows * t.pitch * ElementBytes(problem.dtype);
  const double waiting_bytes = bytes / steps * (t.relays_addend ? 1 : t.slots - (held + 1) / 2.0);
  const bool refills = CeilDiv(t.tiles, t.bands) * steps > held;
  const double slowdown = 1 + 3000 / (copy_bytes + 8000) + refills * 2000 / (waiting_bytes + 8000);
  // The kernels before this one leave some of its tensors in L2.
  const double all_bytes = bytes * t.samples * t.jobs_across * t.tiles;
  const double hit_bytes = std::min(all_bytes, kReusedShareOfL2 * platform.l2_bytes);
  return slowdown * (all_bytes - (1 - kCostOfL2Byte) * hit_bytes) / kMemoryBytesPerCycle;
}

// Of two pipes that are about equally busy, each sometimes waits for the other. A third slot
// evens out some of that.
double Overlapped(double first, double second, int64_t slots) {
  const double longer = std::max(first, second), ratio = std::min(first, second) / longer;
  const double fourth = ratio * ratio * ratio * ratio;
  const double eighth_norm = std::sqrt(std::sqrt(std::sqrt(1 + fourth * fourth)));
  return longer * (eighth_norm + (slots == 2 ? 0.035 * fourth : 0));
}

}  // namespace

int64_t BytesPerElement(const Problem& problem, const Tiling& t) {
  int64_t bytes = Touched(problem.program, FunctionsOf(t)) * ElementBytes(problem.dtype);
  for (const ColumnTiling& column : t.columns) {
    if (column.holding == Holding::kPerStep) bytes += ElementBytes(column.dtype);
  }
  return bytes;
}

double WorkCycles(const Problem& problem, const Tiling& described) {
  const double passes = 1.2 * Passes(problem.program, described.functions) + 4;
  const double copies = BytesPerElement(problem, described) / (2.5 * kCoreBytesPerCycle);
  const int64_t cols = described.functions != 0 ? described.cols : described.results;
  return problem.rows *
         (std::max(passes / kLanes, copies) * cols + kIndexCycles * problem.program.has_index);
}

double SumCycles(int64_t shares, int64_t cols, const Platform& platform) {
  const double work = shares * cols * sizeof(float) / kCoreBytesPerCycle;
  const int64_t cores = CoresWorthStarting(work, platform);
  return kSumLaunchCycles + StartCycles(cores, platform) + work / cores;
}

double Cycles(const Problem& problem, const Tiling& t, const Platform& platform) {
  const int64_t parts = CeilDiv(t.job_cols, t.part_cols),
                element_bytes = ElementBytes(problem.dtype);
  const int64_t across = t.samples * t.jobs_across, jobs = across * t.bands;
  const int64_t waves = CeilDiv(jobs, t.cores), turns = CeilDiv(t.tiles, t.bands);
  const double compute = ComputeCycles(problem, t, parts, platform);
  const double reread = t.rereads ? kCostOfL2Byte * (Touched(problem.program, kMap) - 1) : 0;
  const double bytes =
      (BytesPerElement(problem, t) + reread * element_bytes) * t.tile_rows * t.job_cols;

  const int64_t steps = parts * (1 + t.rereads);
  const double memory = MemoryCycles(problem, t, bytes, platform) / (waves * turns);
  const double copies = std::max(memory, bytes / (1.4 * kCoreBytesPerCycle)) + kStepCycles * steps;
  // The first load and the last store overlap nothing, but for a sum that is stored early.
  const double exposed = bytes / parts * (problem.program.has_rounded_sum && turns == 1 ? 0.75 : 1);
  // The column operands are loaded before the second part, and delay it.
  const double columns =
      parts > 1 && problem.program.column_count > 0 ? 0.5 * t.job_cols * element_bytes : 0;
  const double ends = kLatencyCycles * (1 + t.rereads) + (exposed + columns) / kCoreBytesPerCycle;
  const double period =
      t.slots == 1 ? compute + std::max(steps * kLatencyCycles + bytes / kCoreBytesPerCycle, copies)
                   : Overlapped(compute, copies, t.slots);
  const double last = t.slots == 1 && steps > 1 ? period : std::max(compute + ends, memory);

  // While a core is still fetching its code, its first part arrives and some of that is computed.
  const double inputs = Loaded(problem.program, t.functions) * element_bytes;
  const double first_load = inputs * t.tile_rows * t.part_cols / kCoreBytesPerCycle;
  const double hidden =
      std::min({first_load, kFetchCycles, last - memory}) + std::min(0.6 * compute, 800.0);
  const double fetch = turns * steps > 1 ? kLoopFetchCycles : 0;

  // Only the cores that start first take a tile in the last turn.
  const int64_t in_last_turn =
      std::min<int64_t>(across * (t.tiles - (turns - 1) * t.bands), t.cores);
  const double spared = std::min((t.cores - in_last_turn) * CoreStartCycles(platform), compute);
  // A core's pipes drain between two of its jobs.
  const double drains = (waves - 1) * std::min(compute, memory);
  return StartCycles(t.cores, platform) - spared + fetch - hidden + drains +
         waves * ((turns - 1) * period + last);
}

}  // namespace ascend_kernels::rows
