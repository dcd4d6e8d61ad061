#include "op_host/elementwise_problem.h"

namespace ascend_kernels::elementwise {
namespace {

Bank BankOf(uint32_t odd_bits, uint32_t i) { return odd_bits >> i & 1 ? Bank::kOdd : Bank::kEven; }

}  // namespace

UbPlan PlanBuffers(const Problem& problem, bool strips, ElementwiseTiling& tiling) {
  const FormulaShape& formula = problem.formula;
  const int64_t bytes = problem.element_bytes;
  const bool in_registers = problem.platform.arch == Arch::k950;
  const bool widens = bytes != sizeof(float) && !in_registers;
  ElementwiseBuffers& at = tiling.ub;
  UbPlan plan(problem.platform);

  // Each strip is padded to an odd number of blocks.
  const bool pads = strips && !problem.HasSingleColumn();
  const int64_t padding = pads ? kTransposeRows * 2 * kBlockBytes : 0;
  const auto add_slots = [&](uint32_t operand, uint32_t i, Pairing pairing, Bank bank) {
    const int64_t tensors = pairing == Pairing::kNone || i > 1 ? 1 : i == 0 ? 2 : 0;
    if (tensors == 0) return;
    for (uint32_t& slot : at.slots[operand]) plan.Add(slot, bank, tensors * bytes, padding);
  };
  for (uint32_t i = 0; i < formula.outputs; ++i) {
    add_slots(i, i, tiling.output_pairing, Bank::kEither);
  }
  for (uint32_t i = 0; i < formula.inputs; ++i) {
    const Bank bank = BankOf(formula.odd_inputs, i);
    const Bank source_bank = widens ? Bank::kEither : bank;
    add_slots(kMaxOutputs + i, i, tiling.input_pairing, strips ? Bank::kEither : source_bank);
    if (strips) plan.Add(at.unpacked[i], source_bank, bytes, padding / 2);
    if (tiling.spread.operand == kMaxOutputs + i) {
      plan.Add(at.offsets, Bank::kEither, sizeof(uint32_t));
      plan.Add(at.pattern, Bank::kEither, bytes);
      plan.Add(at.spread, source_bank, sizeof(uint32_t));
    }
    if (widens) plan.Add(at.widened[i], bank, sizeof(float));
  }
  if (pads) plan.Add(at.lines, Bank::kEither, 2 * bytes, padding / 2);
  if (in_registers) return plan;
  for (uint32_t i = 0; i < formula.temps; ++i) {
    plan.Add(at.temps[i], BankOf(formula.odd_temps, i), sizeof(float));
  }
  for (uint32_t i = 0; i < formula.marks; ++i) {
    plan.Add(at.marks[i], Bank::kEither, 0, kMaxRepeats * kLanes / 8);
  }
  if (formula.uses_reciprocal) plan.Add(at.ones, Bank::kEven, 0, kRepeatBytes);
  return plan;
}

void SetGrid(const Problem& problem, const Loop& rows, const std::vector<Loop>& outer,
             const TileChoice& tile, ElementwiseTiling& tiling) {
  tiling.rows = rows.size;
  tiling.cols = problem.cols.size;
  tiling.cores = static_cast<uint32_t>(tile.cores);
  tiling.tile_rows = static_cast<uint32_t>(tile.rows);
  tiling.tile_cols = static_cast<uint32_t>(tile.cols);
  std::copy(rows.strides.begin(), rows.strides.end(), tiling.row_strides);
  AppendAxis(tiling.grid, problem.cols.InTilesOf(tile.cols));
  AppendAxis(tiling.grid, rows.InTilesOf(tile.rows));
  for (const Loop& axis : outer) AppendAxis(tiling.grid, axis);
  tiling.tiles = tiling.grid.sizes[0] * tiling.grid.sizes[1] * Product(outer);
}

}  // namespace ascend_kernels::elementwise
