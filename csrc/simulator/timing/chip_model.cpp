#include "csrc/simulator/timing/chip_model.h"

namespace ascend_kernels::timing {
namespace {

constexpr uint64_t kMiB = 1 << 20;

void SetRate(VectorModel& vector, Op op, Rate rate) { vector.rates[static_cast<int>(op)] = rate; }

// The paths to L2 run on the cores' clock.
void SetCores(ChipModel& chip, uint32_t cores, double cycles_per_ns) {
  chip.cores = cores;
  chip.cycles_per_ns = cycles_per_ns;
  chip.copy.hit_bytes_per_ns = 74 * cycles_per_ns;
  chip.copy.store_bytes_per_ns = 64 * cycles_per_ns;
}

ChipModel Ascend910B() {
  ChipModel chip{};
  SetCores(chip, 48, 1.85);

  VectorModel& vector = chip.vector;
  vector.rates.fill({1, 1});
  SetRate(vector, Op::kExp, {4, 2});
  SetRate(vector, Op::kLn, {4, 2});
  SetRate(vector, Op::kSqrt, {4, 2});
  // Measured at more than theory, which gives 2 (float32), 1, 2 and 2.
  SetRate(vector, Op::kDiv, {4, 4});
  SetRate(vector, Op::kFusedMulAdd, {6, 6});
  SetRate(vector, Op::kMulAddDst, {6, 6});
  SetRate(vector, Op::kGatherMask, {14, 14});
  SetRate(vector, Op::kGather, {24, 12});
  SetRate(vector, Op::kReduceRepeat, {7, 7});
  SetRate(vector, Op::kReduceBlock, {7, 1});
  SetRate(vector, Op::kSort, {16, 16});
  SetRate(vector, Op::kTranspose, {2, 2});
  vector.drain_cycles = 22;
  vector.instruction_cycles = 4;
  vector.bank_groups = 16;
  vector.read_write_conflict_cycles = 1.77;

  chip.scalar.vector_call = 6;
  chip.scalar.copy_call = 4;
  chip.scalar.flag = 1;
  chip.scalar.ub_access = 10.3;
  chip.scalar.gm_access = 30;
  chip.scalar.queue_call = 16;
  chip.scalar.branch = 3;

  chip.fetch.free_places = 20;
  chip.fetch.slow_places = 17;
  chip.fetch.slow_ns = 145;
  chip.fetch.later_ns = 10;  // Assumed: one load from memory for each further line.
  chip.fetch.crowd_ns = 240;

  chip.copy.copy_cycles = 21;
  chip.copy.burst_cycles = 4;
  chip.copy.miss_latency_ns = 175;
  chip.copy.hit_latency_ns = 125;
  chip.copy.store_latency_ns = 90;
  chip.copy.miss_bytes_per_ns = 82.7;

  chip.memory.memory_bytes_per_ns = 1490;
  chip.memory.idle_efficiency = 0.75;
  chip.memory.ramp_ns = 300;
  chip.memory.write_cost = 1.3;
  chip.memory.max_piece_bytes = 512;
  chip.memory.min_bypass_piece_bytes = 185;
  chip.memory.same_line_slowdown = 1.65;
  chip.memory.l2_bytes_per_ns = 5200;
  chip.memory.l2_usable_bytes = 144 * kMiB;
  chip.memory.l2_reused_share = 0.07;

  chip.launch.head_ns = 680;
  chip.launch.per_core_ns = 43;
  chip.launch.restart_ns = 1000;
  chip.launch.tail_ns = 500;
  // No figure is published for either. The manual says only that polling is slower.
  chip.launch.meeting_ns = 1000;
  chip.launch.polled_meeting_ns = 2000;
  return chip;
}

ChipModel Ascend910B3() {
  ChipModel chip = Ascend910B();
  SetCores(chip, 40, 1.8);
  return chip;
}

// Only small launches are measured on this chip: its memory is taken to be the 910B's.
ChipModel AscendA3() {
  ChipModel chip = Ascend910B();
  SetCores(chip, 48, 1.8);
  return chip;
}

ChipModel Ascend910B4_1() {
  ChipModel chip = Ascend910B();
  SetCores(chip, 40, 1.65);
  chip.memory.memory_bytes_per_ns = 1380;
  chip.memory.idle_efficiency = 0.55;
  chip.memory.l2_bytes_per_ns = 4000;
  return chip;
}

// No timing of this chip is published: its memory is taken to be the 910B4-1's.
ChipModel Ascend910B4() {
  ChipModel chip = Ascend910B4_1();
  SetCores(chip, 40, 1.5);
  chip.memory.l2_usable_bytes = 72 * kMiB;
  return chip;
}

ChipModel Ascend950() {
  ChipModel chip = Ascend910B();
  chip.cores = 64;
  chip.cycles_per_ns = 1.65;

  VectorModel& vector = chip.vector;
  vector.has_registers = true;
  for (Op op : {Op::kExp, Op::kLn, Op::kSqrt, Op::kDiv}) SetRate(vector, op, {4, 2});
  SetRate(vector, Op::kIntegerArithmetic, {2, 2});
  SetRate(vector, Op::kIntegerCast, {2, 2});
  SetRate(vector, Op::kFusedMulAdd, {1, 1});
  SetRate(vector, Op::kMulAddDst, {1, 1});
  SetRate(vector, Op::kGatherMask, {10, 5});
  SetRate(vector, Op::kGather, {2, 2});
  SetRate(vector, Op::kReduceRepeat, {1, 1});
  SetRate(vector, Op::kReduceBlock, {1, 1});
  vector.drain_cycles = 20;
  vector.bank_groups = 8;
  vector.block_stride_cycles = 0.7;

  ScopeModel& scope = vector.scope;
  const auto set_result_cycles = [&](std::initializer_list<Op> ops, double cycles) {
    for (Op op : ops) scope.result_cycles[static_cast<int>(op)] = cycles;
  };
  scope.result_cycles.fill(3.5);
  set_result_cycles({Op::kMask}, 2);
  set_result_cycles({Op::kAxpy, Op::kFusedMulAdd, Op::kMulAddDst}, 5);
  set_result_cycles({Op::kLoad}, 6);
  set_result_cycles({Op::kExp, Op::kLn, Op::kSqrt, Op::kDiv, Op::kGather}, 13.5);
  set_result_cycles({Op::kReduceRepeat, Op::kReduceBlock}, 16);
  scope.entry_cycles = 0.2;
  scope.window_instructions = 42;
  scope.issue_cycles = 0.6;
  scope.special_cycles = 2;
  scope.loop_cycles = 6.7;
  scope.barrier_cycles = 15;

  chip.scalar.vector_call = 11;
  chip.scalar.ub_access = 9;
  chip.fetch.crowd_ns = 0;  // Its cores do not take turns at one address.

  chip.copy.copy_cycles = 39.5;
  chip.copy.miss_latency_ns = 360;
  chip.copy.store_latency_ns = 155;
  chip.copy.miss_bytes_per_ns = chip.copy.hit_bytes_per_ns = 162;
  chip.copy.store_bytes_per_ns = 128;

  chip.memory.memory_bytes_per_ns = 1680;
  chip.memory.idle_efficiency = 0.62;
  chip.memory.write_cost = 1.38;
  chip.memory.max_piece_bytes = 128;
  chip.memory.min_bypass_piece_bytes = 128;
  chip.memory.same_line_slowdown = 1;
  chip.memory.l2_usable_bytes = 116 * kMiB;

  chip.launch.head_ns = 870;
  chip.launch.per_core_ns = 11;
  return chip;
}

// No timing of this chip is published: these are its platform file's rates, and the 910B's others.
ChipModel Ascend310P() {
  ChipModel chip = Ascend910B();
  chip.cores = 8;
  chip.cycles_per_ns = 1.06;
  chip.copy.miss_bytes_per_ns = 17 * chip.cycles_per_ns;
  chip.copy.hit_bytes_per_ns = 114 * chip.cycles_per_ns;
  chip.copy.store_bytes_per_ns = 114 * chip.cycles_per_ns;
  chip.memory.memory_bytes_per_ns = chip.cores * chip.copy.miss_bytes_per_ns;
  chip.memory.l2_bytes_per_ns = chip.cores * chip.copy.hit_bytes_per_ns;
  chip.memory.l2_usable_bytes = 12 * kMiB;
  return chip;
}

}  // namespace

const ChipModel& ModelOf(Chip chip) {
  static const std::array models{Ascend910B(), Ascend910B3(), Ascend910B4(), Ascend910B4_1(),
                                 AscendA3(),   Ascend950(),   Ascend310P()};
  return models[static_cast<int>(chip)];
}

}  // namespace ascend_kernels::timing
