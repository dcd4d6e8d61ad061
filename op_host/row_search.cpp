#include "op_host/row_search.h"

#include <numeric>

#include "op_host/row_buffers.h"
#include "op_host/row_cost.h"
#include "op_host/rows.h"
#include "op_host/tile_shape.h"

namespace ascend_kernels::rows {
namespace {

constexpr int64_t kMaxTileRows = 248;  // Whole blocks of values, and one instruction's repeats.
constexpr int64_t kMaxPiece = kMaxRepeats * kLanes;
constexpr int64_t kLongestCopyBytes = 32 * 1024;  // Longer ones are no faster.
constexpr int64_t kShortestPart = 2048, kShortestPiece = 1024;
// A column's float32 sum takes at most this many terms in a row, which bounds its error.
constexpr int64_t kTermsPerBand = 128, kMaxBands = 1024;

// The numbers of cores that are worth a search, most first.
std::vector<int64_t> CoreCounts(double work_cycles, const Platform& platform) {
  constexpr double kMarginCycles = 700;
  std::vector<int64_t> counts{platform.cores};
  for (const int64_t cores : {48, 40, 32, 24, 16, 12, 8, 6, 4, 3, 2, 1}) {
    if (cores < platform.cores) counts.push_back(cores);
  }
  const auto rough = [&](int64_t cores) {
    return StartCycles(cores, platform) + work_cycles / cores;
  };
  double least = rough(1);
  for (const int64_t cores : counts) least = std::min(least, rough(cores));
  const auto is_far = [&](int64_t cores) { return rough(cores) > least + kMarginCycles; };
  counts.erase(std::remove_if(counts.begin(), counts.end(), is_far), counts.end());
  return counts;
}

// The faster way for one pass over a piece. Calls that go down interleave in UB, so each may have
// to wait for the one before it. Calls along the rows cost only the scalar unit's time to issue
// them.
bool CallsGoDown(const Tiling& t) {
  constexpr int64_t kDrainCycles = 22, kIssueCycles = 12;
  const int64_t rows = t.piece_rows, cols = t.piece_cols, calls_a_row = cols % kLanes == 0 ? 1 : 2;
  const int64_t down_cycles = CeilDiv(cols, kLanes) * (kDrainCycles + rows);
  return t.pitch <= kWidestStride &&
         (cols <= kLanes || down_cycles < kIssueCycles * calls_a_row * rows);
}

// Each Try fixes some more of `t_`, and calls the next.
class Search {
 public:
  Search(const Problem& problem, const Platform& platform, const Tiling& described,
         bool shares_rows)
      : problem_(problem),
        platform_(platform),
        described_(described),
        t_(described),
        shares_rows_(shares_rows),
        core_counts_(CoreCounts(WorkCycles(problem, described), platform)),
        copy_elements_(kLongestCopyBytes / ElementBytes(problem.dtype)) {}

  void TryParts() {
    const int64_t cols = t_.cols;
    if (described_.part_cols != 0) return TryBands(described_.part_cols);
    const int64_t most = CeilDiv(cols, kShortestPart);
    for (int64_t parts = CeilDiv(cols, 2 * kMaxPiece); parts <= most; parts += 1 + parts / 5) {
      TryBands(std::min(RoundUp(CeilDiv(cols, parts), kGroupCols), cols));
    }
  }

  Choice best;

 private:
  // On the 910B a 16-bit tile is touched only by its copies and its casts. If those take it as one
  // run, its rows need to start on a block only once they are floats.
  bool OnlyFloatsNeedBlocks() const {
    const auto& rows = problem_.axes[0];
    bool is_one_run = rows.size == t_.sample_rows && t_.parts == 1;
    for (uint32_t k = 0; k < kMaxElements; ++k) {
      is_one_run &= !problem_.call.elements[k] || rows.strides[k] == t_.cols;
    }
    return is_one_run && t_.cols * sizeof(float) % kBlockBytes == 0 &&
           platform_.arch == Arch::k910B && described_.per_piece == 0 &&
           !problem_.program.has_index;
  }

  void TryBands(int64_t part_cols) {
    t_.part_cols = part_cols, t_.parts = CeilDiv(t_.cols, part_cols);
    if (shares_rows_ && t_.parts == 1) return;
    t_.job_cols = shares_rows_ ? t_.part_cols : t_.cols;
    t_.jobs_across = shares_rows_ && described_.functions != 0 ? t_.parts : 1;
    // Rows of whole blocks travel as one run. A row for each token may have 16 bits beside 32.
    const int64_t bytes = described_.per_piece != 0 ? 2 : ElementBytes(problem_.dtype);
    t_.pitch = RoundUp(part_cols, kBlockBytes / (OnlyFloatsNeedBlocks() ? sizeof(float) : bytes));
    const int64_t across = t_.samples * t_.jobs_across;
    for (const int64_t cores : core_counts_) {
      most_cores_ = cores;
      TryTiles(std::max<int64_t>(cores / across, 1));
      if (cores % across != 0) TryTiles(cores / std::gcd(cores, across));
    }
    // One band needs no second launch for its column sums.
    most_cores_ = core_counts_.front();
    if (t_.sums_columns && most_cores_ / across > 1) TryTiles(1);
  }

  void TryTiles(int64_t bands) {
    // Where the parts can be made wider, that is better than several rows of narrow ones.
    const bool is_single = described_.part_cols == 0 && t_.job_cols > t_.part_cols;
    const int64_t copied = described_.functions == 0 ? kMaxTileRows : copy_elements_ / t_.pitch;
    const int64_t most = std::min({is_single ? 1 : copied, t_.sample_rows,
                                   problem_.program.has_index ? kMaxIndexedRows : kMaxTileRows});
    const int64_t share = CeilDiv(t_.sample_rows, bands);
    for (int64_t limit = std::max<int64_t>(most, 1); limit > 0; limit = limit * 4 / 5) {
      // Equal tiles, so that each band has the same number.
      t_.tile_rows = share > limit ? CeilDiv(share, CeilDiv(share, limit)) : limit;
      t_.tiles = CeilDiv(t_.sample_rows, t_.tile_rows);
      TryPieces(bands);
    }
  }

  void TryPieces(int64_t bands) {
    const int64_t rows = t_.tile_rows, cols = t_.part_cols;
    // The second stage finds the floats that the first has widened.
    if ((problem_.program.functions & kStage1) != 0) return TryHoldings(bands, rows, cols);
    // Column sums have a piece's shape, and only a single row's parts lie side by side in that.
    const bool may_stack = !(t_.sums_columns && t_.job_cols > t_.part_cols);
    for (int64_t pieces = 1; may_stack && pieces < std::min<int64_t>(rows, 5); ++pieces) {
      TryHoldings(bands, CeilDiv(rows, pieces), cols);
    }
    for (int64_t pieces = 1; pieces <= CeilDiv(cols, kShortestPiece); pieces += 1 + pieces / 4) {
      TryHoldings(bands, 1, std::min(RoundUp(CeilDiv(cols, pieces), kLanes), cols));
    }
  }

  void TryHoldings(int64_t bands, int64_t piece_rows, int64_t piece_cols) {
    if (described_.functions != 0 && (piece_rows - 1) * t_.pitch + piece_cols > kMaxPiece) return;
    const int64_t piece_bytes = piece_rows * t_.pitch * ElementBytes(problem_.dtype);
    if (piece_rows < t_.tile_rows && piece_bytes % kBlockBytes != 0) return;
    t_.piece_rows = piece_rows, t_.piece_cols = piece_cols;
    t_.calls_go_down = CallsGoDown(t_);
    t_.keeps_floats = t_.parts == 1 && piece_rows == t_.tile_rows && piece_cols == t_.cols;
    const int64_t terms = t_.sums_columns * t_.tiles * CeilDiv(t_.tile_rows, piece_rows);
    const int64_t waves = std::max<int64_t>(CeilDiv(terms, kTermsPerBand * bands), 1);
    t_.bands = std::min({waves * bands, RoundDown(kMaxBands, bands), t_.tiles});
    t_.cores = std::min(most_cores_, t_.samples * t_.jobs_across * t_.bands);

    uint32_t narrow_inputs = 0;
    int64_t shares = 0;
    t_.per_piece = described_.per_piece;
    for (uint32_t k = 0; k < problem_.program.column_count; ++k) {
      ColumnTiling& column = t_.columns[k] = described_.columns[k];
      if (column.has_tensor && SharesOfSum(problem_, t_, k) > 1) {
        column.dtype = DType::kFloat32, shares += t_.samples * t_.bands;
      } else if (column.holding == Holding::kPerJob && column.dtype != DType::kFloat32) {
        narrow_inputs |= (problem_.program.columns[k].flow == Flow::kInput) << k;
      }
    }
    const double extra_cycles = shares == 0 ? 0 : SumCycles(shares, t_.cols, platform_);
    TryReading(extra_cycles);
    if (narrow_inputs == 0 || piece_rows > 1 || piece_cols >= t_.job_cols) return;
    t_.per_piece |= narrow_inputs;
    for (uint32_t k = 0; k < kMaxColumns; ++k) {
      if ((narrow_inputs >> k & 1) != 0) t_.columns[k].holding = Holding::kAsStored;
    }
    TryReading(extra_cycles);
  }

  void TryReading(double extra_cycles) {
    const uint32_t functions = described_.functions;
    const bool reads_twice = (functions & kStages) != 0 && (functions & kMap) != 0;
    const int64_t parts = CeilDiv(t_.job_cols, t_.part_cols);
    t_.rereads = false, t_.functions = functions;
    TrySlots(reads_twice ? parts : 1, parts * CeilDiv(t_.tiles, t_.bands), extra_cycles);
    if (!reads_twice || parts == 1) return;
    if (problem_.program.has_rounded_sum && parts > kSlots && parts % kSlots == 0) {
      t_.relays_addend = true;
      TrySlots(parts, parts, extra_cycles);
      t_.relays_addend = false;
    }
    // With no more slots than parts, a rounded sum has been stored before it is read back.
    t_.rereads = true, t_.functions = functions & kStages;
    TrySlots(1, parts, extra_cycles);
  }

  void TrySlots(int64_t fewest, int64_t most, double extra_cycles) {
    const int64_t steps = CeilDiv(t_.job_cols, t_.part_cols) * (1 + t_.rereads);
    for (t_.slots = std::min<int64_t>(most, kMaxSlots); t_.slots >= fewest; --t_.slots) {
      t_.turns = CeilDiv(t_.slots - 1, steps) + 1;
      // Fewer slots are never faster, so most trials end before any buffer is placed.
      const double cycles = Cycles(problem_, t_, platform_) + extra_cycles;
      if (cycles >= best.cycles) return;
      Tiling placed = t_;
      if (!PlaceBuffers(problem_, platform_, placed)) continue;
      best = {placed, cycles};
      return;
    }
  }

  const Problem& problem_;
  const Platform& platform_;
  const Tiling& described_;
  Tiling t_;
  const bool shares_rows_;
  const std::vector<int64_t> core_counts_;
  int64_t most_cores_ = 0;
  const int64_t copy_elements_;
};

}  // namespace

Choice BestCuts(const Problem& problem, const Platform& platform, const Tiling& described,
                bool shares_rows) {
  Search search(problem, platform, described, shares_rows);
  search.TryParts();
  return search.best;
}

}  // namespace ascend_kernels::rows
