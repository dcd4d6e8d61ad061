#include "op_host/rows.h"

#include <limits>
#include <numeric>

#include "op_host/row_buffers.h"
#include "op_host/row_cost.h"

namespace ascend_kernels::rows {
namespace {

constexpr int64_t kLongestRow = 1 << 24;  // Column numbers are exact as floats.
constexpr int64_t kPartAlignment = 256;   // Elements, so that a part starts on a line of memory.
constexpr int64_t kMaxTileRows = 248;     // Whole blocks of values, and one instruction's repeats.
constexpr int64_t kMaxStepElements = kMaxRepeats * kLanes;
constexpr int64_t kLongestCopyBytes = 32 * 1024;  // Longer ones are no faster.
// A column's float32 sum takes at most this many terms in a row, which bounds its error.
constexpr int64_t kTermsPerBand = 128, kMaxBands = 1024;
// Floats of the column operands that leave UB no room for wide parts, and no room at all.
constexpr int64_t kCrowdingFloats = 20 * 1024, kOverflowingFloats = 40 * 1024;

// It may depend on nothing that a batch could change, since the tree of a row's sums follows it.
int64_t PartCols(const Declaration& program, int64_t cols) {
  const int64_t floats = program.column_count * cols;
  const bool crowded =
      program.has_column_sums && floats > kCrowdingFloats && floats <= kOverflowingFloats;
  const int64_t parts = CeilDiv(cols, program.widest_part / (crowded ? 2 : 1));
  return std::min(RoundUp(CeilDiv(cols, parts), kPartAlignment), cols);
}

// All that does not depend on the tiles. `functions` are those that the launch runs.
Tiling Describe(const Problem& problem, Launch launch, uint32_t functions, bool shares_rows) {
  const Declaration& program = problem.program;
  const Call& call = problem.call;
  Tiling t{};
  t.grid.sizes[1] = 1;
  for (const auto& axis : problem.axes) AppendAxis(t.grid, axis);
  t.samples = problem.samples, t.sample_rows = problem.sample_rows;
  t.cols = static_cast<uint32_t>(problem.cols);
  t.part_cols = static_cast<uint32_t>(PartCols(program, problem.cols));
  t.parts = static_cast<uint32_t>(CeilDiv(t.cols, t.part_cols));
  t.pitch = RoundUp(t.part_cols, kBlockBytes / 2);
  t.job_cols = shares_rows ? t.part_cols : t.cols;
  t.jobs_across = shares_rows && functions != 0 ? t.parts : 1;
  t.launch = launch, t.functions = functions;
  std::copy(call.options.begin(), call.options.end(), t.options);
  if (call.index)
    t.index = {call.ignored_index, call.first_index, call.index_limit, call.index->dtype};
  for (uint32_t k = 0; k < kMaxValueTensors; ++k)
    t.value_tensors |= call.values[k].has_value() << k;
  for (uint32_t k = 0; k < program.column_count; ++k) {
    const bool is_sum = program.columns[k].flow == Flow::kOutput;
    if ((program.columns[k].users & functions) == 0 || (is_sum && !problem.sums_columns)) continue;
    const bool per_token = problem.sharing[k] == Sharing::kEachToken;
    t.columns[k].holding = per_token ? Holding::kPerStep : Holding::kPerJob;
    t.columns[k].has_tensor = call.columns[k].has_value();
    t.columns[k].offset = problem.OffsetOf(k);
    t.per_token |= per_token << k;
    t.sums_columns |= is_sum;
  }
  // Rows that are whole blocks travel as one run, unless a 16-bit operand shares their pitch.
  if (t.per_token == 0) t.pitch = RoundUp(t.part_cols, kBlockBytes / ElementBytes(problem.dtype));
  return t;
}

// Keeps the tiling of one launch that should finish soonest.
class Search {
 public:
  Search(const Problem& problem, const Platform& platform, const Tiling& described)
      : problem_(problem), platform_(platform), t_(described), functions_(described.functions) {
    const int64_t cores = platform.cores, across = t_.samples * t_.jobs_across;
    TryTiles(std::max<int64_t>(cores / across, 1));
    if (cores % across != 0) TryTiles(cores / std::gcd(cores, across));
    if (t_.sums_columns) TryTiles(1);
  }

  Tiling best{};
  double cycles = std::numeric_limits<double>::infinity();

 private:
  void TryTiles(int64_t bands) {
    const int64_t copy_elements = kLongestCopyBytes / ElementBytes(problem_.dtype);
    int64_t most = std::min({std::min(copy_elements, kMaxStepElements) / t_.pitch, t_.sample_rows,
                             problem_.program.has_index ? kMaxIndexedRows : kMaxTileRows});
    // Column sums have a tile's shape, and only a single row's parts lie side by side in it.
    if (t_.sums_columns && t_.job_cols > t_.part_cols) most = 1;
    const int64_t share = CeilDiv(t_.sample_rows, bands);
    for (int64_t limit = std::max<int64_t>(most, 1); limit > 0; limit = limit * 4 / 5) {
      // Equal tiles, so that each band has the same number.
      t_.tile_rows = share > limit ? CeilDiv(share, CeilDiv(share, limit)) : limit;
      t_.tiles = CeilDiv(t_.sample_rows, t_.tile_rows);
      const int64_t waves = t_.sums_columns ? CeilDiv(t_.tiles, kTermsPerBand * bands) : 1;
      t_.bands = std::min({waves * bands, std::max(RoundDown(kMaxBands, bands), bands), t_.tiles});
      const bool has_both = (functions_ & kStages) != 0 && (functions_ & kMap) != 0;
      const int64_t parts = CeilDiv(t_.job_cols, t_.part_cols);
      TrySlots(has_both ? parts : 1, /*rereads=*/false);
      if (has_both && parts > 1) TrySlots(1, /*rereads=*/true);
    }
  }

  void TrySlots(int64_t fewest, bool rereads) {
    t_.rereads = rereads;
    t_.functions = rereads ? functions_ & kStages : functions_;
    const int64_t parts = CeilDiv(t_.job_cols, t_.part_cols), steps = parts * (1 + rereads);
    // A step that reads a rounded sum again must come after the one that stores it has left its
    // slot.
    const int64_t most =
        std::min<int64_t>(kMaxSlots, rereads ? parts : steps * CeilDiv(t_.tiles, t_.bands));
    double extra = 0;
    for (uint32_t k = 0; k < kMaxColumns; ++k) {
      if (!t_.columns[k].has_tensor) continue;
      const bool is_shared = SharesOfSum(problem_, t_, k) > 1;
      t_.columns[k].dtype = is_shared ? DType::kFloat32 : problem_.call.columns[k]->dtype;
      if (is_shared) extra = kLaunchCycles;
    }
    for (t_.slots = most; t_.slots >= fewest; --t_.slots) {
      t_.turns = CeilDiv(t_.slots - 1, steps) + 1;
      // Fewer slots are never faster, so most trials end before any buffer is placed.
      const double estimate = Cycles(problem_, t_, platform_) + extra;
      if (estimate >= cycles) return;
      if (!PlaceBuffers(problem_, platform_, t_)) continue;
      best = t_, cycles = estimate;
      return;
    }
  }

  const Problem& problem_;
  const Platform& platform_;
  Tiling t_;
  const uint32_t functions_;
};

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
  const auto search = [&](Launch launch, uint32_t functions, bool shares_rows) {
    return Search(problem, platform, Describe(problem, launch, functions, shares_rows));
  };
  const uint32_t functions = problem.program.functions, stages = functions & kStages;
  const Search whole = search(Launch::kOnly, functions, false);
  std::vector<Tiling> chosen{whole.best};
  double cycles = whole.cycles;
  if (PartCols(problem.program, problem.cols) < problem.cols) {
    const Search last =
        search(stages != 0 ? Launch::kSecond : Launch::kOnly, functions & kMap, true);
    std::vector<Tiling> shared{last.best};
    double shared_cycles = last.cycles;
    if (stages != 0) {
      const Search first = search(Launch::kFirst, stages, true);
      shared.insert(shared.begin(), first.best);
      shared_cycles += first.cycles + kLaunchCycles;
    }
    if (shared_cycles < cycles) chosen = shared, cycles = shared_cycles;
  }
  if (cycles == std::numeric_limits<double>::infinity()) {
    throw UnsupportedError("the chip reports too small a UB");
  }
  for (Tiling& t : chosen) {
    const int64_t bytes = problem.rows * problem.cols * BytesPerElement(problem, t);
    t.bypass_l2 = !t.rereads && !FitsInL2(bytes, platform);
  }
  return chosen;
}

}  // namespace ascend_kernels::rows
