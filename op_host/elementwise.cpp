#include "op_host/elementwise.h"

#include <algorithm>

#include "op_host/elementwise_problem.h"
#include "op_host/errors.h"

namespace ascend_kernels {
namespace {

using namespace elementwise;

// Below this much padded data a core, a padded tile is quicker than transposing or copying first.
constexpr int64_t kFewBytesPerCore = 512;
// Unless it is spread, a broadcast input takes a copy for each row. That is quicker for so few.
constexpr int64_t kFewRepeatedRows = 64;

Problem Describe(const FormulaShape& formula, const ElementwiseOperands& operands,
                 const Platform& platform) {
  Problem problem{formula,  operands,
                  platform, ElementBytes(operands[0]->dtype),
                  {},       MergedAxes(operands, operands[0]->Rank())};
  const auto dense_along = [&](const Loop& axis) {
    for (size_t i = 0; i < kMaxOperands; ++i) {
      if (operands[i] != nullptr && axis.strides[i] != 1) return false;
    }
    return true;
  };
  // Without a dense axis, each element is a row of its own.
  if (!problem.outer.empty() && dense_along(problem.outer.front())) {
    problem.cols = problem.outer.front();
    problem.outer.erase(problem.outer.begin());
  }
  return problem;
}

// How operands `first` and `first + 1` pair up, if they and the rest of their kind fill their rows.
std::optional<Pairing> FindPairing(const Problem& problem, size_t first, size_t count) {
  const int64_t cols = problem.cols.size;
  const auto& strides = problem.outer.front().strides;
  Pairing pairing = Pairing::kNone;
  // A pair travels as one tensor, so two views that start side by side must also stay so.
  const auto in_step = [&](const Loop& axis) {
    return axis.strides[first] == axis.strides[first + 1];
  };
  if (count > 1 && strides[first] == 2 * cols &&
      std::all_of(problem.outer.begin(), problem.outer.end(), in_step)) {
    const auto distance = static_cast<int64_t>(problem.operands[first + 1]->address -
                                               problem.operands[first]->address);
    if (distance == cols * problem.element_bytes) pairing = Pairing::kInOrder;
    if (-distance == cols * problem.element_bytes) pairing = Pairing::kSwapped;
  }
  for (size_t i = pairing == Pairing::kNone ? 0 : 2; i < count; ++i) {
    if (strides[first + i] != cols) return std::nullopt;
  }
  return pairing;
}

// Short rows of packed tensors: see op_kernel/common/strips.h.
std::optional<ElementwiseTiling> TileAsStrips(const Problem& problem) {
  const int64_t cols = problem.cols.size;
  const int64_t row_bytes = cols * problem.element_bytes;
  const bool copies_well = row_bytes % 128 == 0 || row_bytes > 512;
  if (problem.outer.empty() || copies_well) return std::nullopt;
  // A tile stays within one run of rows. Where there are several, only rows that could not be
  // padded are worth that, and only in runs that give each strip a block.
  const Loop& rows = problem.outer.front();
  const std::vector<Loop> outer(problem.outer.begin() + 1, problem.outer.end());
  const bool runs_pay =
      row_bytes < kBlockBytes && rows.size * row_bytes >= kTransposeRows * kBlockBytes;
  if (!outer.empty() && !runs_pay) return std::nullopt;
  const auto outputs = FindPairing(problem, 0, problem.formula.outputs);
  const auto inputs = FindPairing(problem, kMaxOutputs, problem.formula.inputs);
  if (!outputs || !inputs) return std::nullopt;

  ElementwiseTiling tiling{};
  tiling.output_pairing = *outputs;
  tiling.input_pairing = *inputs;
  const UbPlan plan = PlanBuffers(problem, true, tiling);
  // The unit is one row of every strip. Strips without gaps grow by a block of rows.
  const bool gapless = problem.HasSingleColumn();
  const int64_t unit_rows = gapless ? kBlockBytes / problem.element_bytes : 1;
  const int64_t unit = kTransposeRows * unit_rows * cols;
  const int64_t most = plan.Capacity() / unit;
  if (most == 0) return std::nullopt;
  const int64_t capacity = gapless ? (most - 1) | 1 : most;
  const TileChoice tile =
      ChooseTile({1, CeilDiv(rows.size, kTransposeRows * unit_rows), Product(outer),
                  problem.Work(unit), capacity, 1, 1, 1, capacity},
                 problem.platform);
  const int64_t units = gapless ? tile.cols | 1 : tile.cols, strip_rows = units * unit_rows;
  tiling.strip_rows = static_cast<uint32_t>(strip_rows);
  SetGrid(problem, rows, outer, {strip_rows * kTransposeRows, cols, tile.cores}, tiling);
  tiling.cores = static_cast<uint32_t>(std::min(tile.cores, tiling.tiles));
  tiling.ub.total = plan.Place(units * unit);
  return tiling;
}

ElementwiseTiling TileAsRows(const Problem& problem) {
  ElementwiseTiling tiling{};
  const UbPlan plan = PlanBuffers(problem, false, tiling);
  const int64_t capacity = plan.Capacity();
  const int64_t block = kBlockBytes / problem.element_bytes;
  std::vector<Loop> outer = problem.outer;
  const Loop rows = TakeTileAxis(outer, CeilDiv(capacity, 2 * problem.cols.size));
  const int64_t step = kPieceBytes / problem.element_bytes;
  const TileChoice tile = ChooseTile({rows.size, problem.cols.size, Product(outer), problem.Work(1),
                                      capacity, block, step, step, capacity},
                                     problem.platform);
  SetGrid(problem, rows, outer, tile, tiling);
  tiling.ub.total = plan.Place(tile.rows * RoundUp(tile.cols, block));
  return tiling;
}

uint32_t InputsToKeepOutOfL2(const Problem& problem) {
  const int64_t elements = problem.operands[0]->Elements();
  const int64_t tensors = problem.formula.outputs + problem.formula.inputs;
  if (FitsInL2(elements * problem.element_bytes * tensors, problem.platform)) return 0;
  uint32_t bits = 0;
  for (uint32_t i = kMaxOutputs; i < kMaxOutputs + problem.formula.inputs; ++i) {
    const bool read_once = std::all_of(problem.outer.begin(), problem.outer.end(),
                                       [&](const Loop& axis) { return axis.strides[i] != 0; });
    if (read_once) bits |= 1u << i;
  }
  return bits;
}

}  // namespace

ElementwiseTiling TileElementwise(const FormulaShape& formula, const ElementwiseOperands& operands,
                                  const Platform& platform) {
  RequireExactCopies(platform);
  const Problem problem = Describe(formula, operands, platform);
  if (problem.outer.size() >= kElementwiseAxes) throw StridedError("too many strided axes");
  const int64_t row_bytes = problem.cols.size * problem.element_bytes;
  const bool many_rows = Product(problem.outer) * RoundUp(row_bytes, kBlockBytes) >
                         kFewBytesPerCore * int64_t{platform.cores};
  const bool spreads = many_rows || Product(problem.outer) > kFewRepeatedRows;
  std::optional<ElementwiseTiling> tiling = spreads ? TileAsSpread(problem) : std::nullopt;
  if (!tiling && many_rows) tiling = TileAsStrips(problem);
  if (!tiling) {
    if (many_rows && row_bytes < kBlockBytes) throw StridedError("rows are shorter than a block");
    tiling = TileAsRows(problem);
  }
  tiling->bypass_l2 = InputsToKeepOutOfL2(problem);
  return *tiling;
}

}  // namespace ascend_kernels
