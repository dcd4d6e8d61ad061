#include "op_host/rows.h"

#include <cmath>

#include "op_host/row_cost.h"
#include "op_host/row_search.h"

namespace ascend_kernels::rows {
namespace {

constexpr int64_t kLongestRow = 1 << 24;  // Column numbers are exact as floats.
// Up to here, a row of a one-stage program leaves a result for each kGroupCols of its columns.
constexpr int64_t kLongestInGroups = 1 << 16;
constexpr int64_t kMostResults = kLanes * kLanes;  // What two levels of the tree add up.

// The parts' width if the tree of a row's sums follows it, and else 0. No batch may change that.
int64_t FixedPartCols(const Declaration& program, int64_t cols) {
  if ((program.functions & kStage1) != 0) {
    const int64_t parts = CeilDiv(cols, program.widest_part);
    return std::min(RoundUp(CeilDiv(cols, parts), kGroupCols), cols);
  }
  if (program.accumulator_count == 0 || cols <= kLongestInGroups) return 0;
  // Many column operands leave UB room only for narrow parts.
  return std::max<int64_t>(program.column_count > 4 ? 2048 : 4096,
                           RoundUp(CeilDiv(cols, kMostResults), kGroupCols));
}

// All that does not depend on the cuts. `functions` are those that the launch runs.
Tiling Describe(const Problem& problem, Launch launch, uint32_t functions) {
  const Declaration& program = problem.program;
  const Call& call = problem.call;
  Tiling t{};
  t.grid.sizes[1] = 1;
  for (const auto& axis : problem.axes) AppendAxis(t.grid, axis);
  t.samples = problem.samples, t.sample_rows = problem.sample_rows;
  t.cols = static_cast<uint32_t>(problem.cols);
  t.part_cols = static_cast<uint32_t>(FixedPartCols(program, problem.cols));
  t.result_cols = t.part_cols != 0 ? t.part_cols : kGroupCols;
  t.results = static_cast<uint32_t>(CeilDiv(t.cols, t.result_cols));
  t.launch = launch, t.functions = functions;
  std::copy(call.options.begin(), call.options.end(), t.options);
  if (call.index)
    t.index = {call.ignored_index, call.first_index, call.index_limit, call.index->dtype};
  for (uint32_t k = 0; k < kMaxValueTensors; ++k) t.value_tensors |= bool(call.values[k]) << k;
  for (uint32_t k = 0; k < program.column_count; ++k) {
    const bool is_sum = program.columns[k].flow == Flow::kOutput;
    if ((program.columns[k].users & functions) == 0 || (is_sum && !problem.sums_columns)) continue;
    const bool per_token = problem.sharing[k] == Sharing::kEachToken;
    t.columns[k].holding = per_token ? Holding::kPerStep : Holding::kPerJob;
    t.columns[k].has_tensor = bool(call.columns[k]);
    t.columns[k].offset = problem.OffsetOf(k);
    if (call.columns[k]) t.columns[k].dtype = call.columns[k]->dtype;
    t.per_piece |= per_token << k;
    t.sums_columns |= is_sum;
  }
  return t;
}

// What is overwritten passes through L2 as the result anyway.
bool WritesInPlace(const Problem& problem) {
  const auto& elements = problem.call.elements;
  for (uint32_t k = 1; k < problem.program.element_count; ++k) {
    const bool is_output = problem.program.elements[k].flow == Flow::kOutput;
    if (is_output && elements[k] && elements[k]->address == elements[0]->address) return true;
  }
  return false;
}

}  // namespace

int64_t SharesOfSum(const Problem& problem, const Tiling& t, uint32_t column) {
  if (problem.program.columns[column].flow != Flow::kOutput) return 1;
  if (problem.sharing[column] == Sharing::kEachToken) return 1;
  return t.bands * (problem.sharing[column] == Sharing::kOneForAll ? t.samples : 1);
}

std::vector<Tiling> Tile(const Problem& problem, const Platform& platform) {
  RequireExactCopies(platform);
  if (problem.axes.size() > kAxes) throw StridedError("too many strided axes");
  if (problem.cols > kLongestRow) throw UnsupportedError("a row may have at most 2^24 elements");
  const auto cut = [&](Launch launch, uint32_t functions, bool shares_rows) {
    return BestCuts(problem, platform, Describe(problem, launch, functions), shares_rows);
  };
  const uint32_t functions = problem.program.functions, stages = functions & kStages;
  const Choice whole = cut(Launch::kOnly, functions, false);
  std::vector<Tiling> chosen{whole.tiling};
  double cycles = whole.cycles;
  if (stages == 0) {
    const Choice shared = cut(Launch::kOnly, functions, true);
    if (shared.cycles < cycles) chosen = {shared.tiling}, cycles = shared.cycles;
  } else if (cycles > kLaunchCycles) {
    // Rows that are reduced can be shared only at the price of a second launch.
    const Choice first = cut(Launch::kFirst, stages, true);
    const Choice second = cut(Launch::kSecond, functions & kMap, true);
    const double both = first.cycles + kLaunchCycles + second.cycles;
    if (both < cycles) chosen = {first.tiling, second.tiling}, cycles = both;
  }
  if (std::isinf(cycles)) throw UnsupportedError("the chip reports too small a UB");
  for (Tiling& t : chosen) {
    const int64_t bytes = problem.rows * problem.cols * BytesPerElement(problem, t);
    t.bypass_l2 = !t.rereads && !WritesInPlace(problem) && !FitsInL2(bytes, platform);
  }
  return chosen;
}

}  // namespace ascend_kernels::rows
