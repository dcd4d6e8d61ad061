#include <numeric>

#include "op_host/elementwise_problem.h"

namespace ascend_kernels::elementwise {
namespace {

// A shorter run of the dense operands is not worth a step of its own.
constexpr int64_t kShortestRunBytes = 2048;

// The operands other than `operand` as one run, which grows by an axis at a time.
class DenseRun {
 public:
  DenseRun(const Problem& problem, uint32_t operand)
      : outer(problem.outer), operands_(problem.operands), operand_(operand) {
    if (problem.cols.size > 1) outer.insert(outer.begin(), problem.cols);
  }

  // Takes in the next axis if the run continues along it and `operand` has this stride. Returns
  // the axis's size, or 1.
  int64_t Take(int64_t stride) {
    if (outer.empty()) return 1;
    const Loop axis = outer.front();
    for (uint32_t i = 0; i < kMaxOperands; ++i) {
      if (operands_[i] != nullptr && axis.strides[i] != (i == operand_ ? stride : length)) return 1;
    }
    outer.erase(outer.begin());
    length *= axis.size;
    return axis.size;
  }

  std::vector<Loop> outer;
  int64_t length = 1;

 private:
  const ElementwiseOperands& operands_;
  uint32_t operand_;
};

void SetPattern(int64_t tile_elements, int64_t block, SpreadInput& spread) {
  spread.grain = static_cast<uint32_t>(spread.run % block == 0 ? block : 1);
  const int64_t period = int64_t{spread.run} / spread.grain * spread.values;
  spread.pattern = static_cast<uint32_t>(RoundUp(CeilDiv(tile_elements, spread.grain), block));
  spread.gathered = static_cast<uint32_t>(
      std::min<int64_t>(spread.pattern, spread.values == 1 ? block : std::lcm(period, block)));
}

// The input stays the same for `run` elements, has `values` of those, and then `repeats` them.
std::optional<ElementwiseTiling> TileWithSpread(const Problem& problem, uint32_t operand) {
  ElementwiseTiling tiling{};
  SpreadInput& spread = tiling.spread;
  spread.operand = operand;
  const UbPlan plan = PlanBuffers(problem, false, tiling);
  const int64_t capacity = plan.Capacity();
  // A tile is whole runs, or whole periods. Long ones would leave cores idle.
  const int64_t share = problem.operands[0]->Elements() / problem.platform.cores;
  const int64_t longest = std::clamp(share / 2, std::min<int64_t>(1024, capacity), capacity);

  DenseRun dense(problem, operand);
  const int64_t run = dense.Take(0);
  const int64_t values = run <= longest ? dense.Take(1) : 1;
  const int64_t repeats = values > 1 && run * values <= longest ? dense.Take(0) : 1;
  if (run * repeats == 1) return std::nullopt;
  if (!dense.outer.empty() && dense.length * problem.element_bytes < kShortestRunBytes) {
    return std::nullopt;
  }

  const int64_t piece = kPieceBytes / problem.element_bytes;
  const int64_t whole = repeats > 1 ? run * values : values > 1 ? run : 1;
  const int64_t aligned = std::lcm(whole, piece);
  const int64_t unit = 4 * aligned <= longest ? aligned : whole;
  const int64_t most = capacity / unit;
  UnitWork work = problem.Work(unit);
  work.passes += 2;  // To spread the input.
  const TileChoice choice =
      ChooseTile({1, CeilDiv(dense.length, unit), Product(dense.outer), work, most, 1, 1, 1, most},
                 problem.platform);
  const int64_t tile = unit * choice.cols;
  const int64_t block = kBlockBytes / problem.element_bytes;
  const bool advances = values > 1 && repeats == 1;
  spread.run = static_cast<uint32_t>(values > 1 ? run : RoundUp(tile, block));
  spread.values = static_cast<uint32_t>(advances ? tile / run : values);
  spread.varies = advances || std::any_of(dense.outer.begin(), dense.outer.end(),
                                          [&](const Loop& axis) { return axis.strides[operand]; });
  SetPattern(tile, block, spread);

  Problem flat = problem;
  flat.cols.size = dense.length;
  flat.cols.strides.fill(1);
  const Loop rows = TakeTileAxis(dense.outer, 1);
  SetGrid(flat, rows, dense.outer, {1, tile, choice.cores}, tiling);
  tiling.grid.strides[0][operand] = advances ? spread.values : 0;
  tiling.ub.total = plan.Place(tile);
  return tiling;
}

}  // namespace

std::optional<ElementwiseTiling> TileAsSpread(const Problem& problem) {
  for (uint32_t i = 0; i < problem.formula.inputs; ++i) {
    if (const auto tiling = TileWithSpread(problem, kMaxOutputs + i)) return tiling;
  }
  return std::nullopt;
}

}  // namespace ascend_kernels::elementwise
