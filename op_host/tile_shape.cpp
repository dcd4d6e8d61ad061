#include "op_host/tile_shape.h"

#include <algorithm>

#include "op_host/integer.h"
#include "op_kernel/common/units.h"

namespace ascend_kernels {
namespace {

constexpr int64_t kTrials = 4;

int64_t TilesOf(const TileProblem& problem, const TileChoice& tile) {
  return CeilDiv(problem.rows, tile.rows) * CeilDiv(problem.cols, tile.cols) * problem.copies;
}

// Rough counts of cycles, which only have to rank tiles.
class Costs {
 public:
  Costs(const TileProblem& problem, const Platform& platform)
      : problem_(problem), platform_(platform), in_registers_(platform.arch == Arch::k950) {}

  // Of the whole problem on one core.
  double Work() const {
    const int64_t units = problem_.rows * problem_.copies * Padded(problem_.cols);
    return std::max(Compute(units), Copy(units, 1));
  }

  double Of(const TileChoice& tile) const {
    constexpr double kInstructionCycles = 22;
    constexpr double kCopyLatencyCycles = 500;
    // A second tile runs code that the first did not, which has to be fetched.
    constexpr double kLoopCycles = 500;
    const int64_t units = tile.rows * Padded(tile.cols);
    const double compute =
        Compute(units) + kInstructionCycles * (in_registers_ ? 1 : problem_.unit.passes);
    const double copy = kCopyLatencyCycles + Copy(units, tile.cores);
    // The first load and the last store overlap nothing.
    const auto busy = [&](int64_t tiles) {
      return compute + copy + (tiles - 1) * std::max(compute, copy) + (tiles > 1) * kLoopCycles;
    };
    // Cores start in turn, and those that start first get the tiles of an incomplete last wave.
    const int64_t tiles = TilesOf(problem_, tile), waves = CeilDiv(tiles, tile.cores);
    const double head_start = (waves * tile.cores - tiles) * CoreStartCycles(platform_);
    return StartCycles(tile.cores, platform_) +
           std::max(busy(waves) - head_start, waves > 1 ? busy(waves - 1) : 0);
  }

 private:
  int64_t Padded(int64_t cols) const { return RoundUp(cols, problem_.col_padding); }

  double Compute(double units) const {
    const double pass_cycles = in_registers_ ? 0.5 : 1;
    return units * problem_.unit.elements * problem_.unit.passes * pass_cycles / kLanes;
  }

  double Copy(double units, int64_t cores) const {
    // These are L2's rates. A problem that is too large for it gets most of the cores anyway.
    constexpr double kCoreBytesPerCycle = 80, kChipBytesPerCycle = 2800;
    return units * problem_.unit.elements * problem_.unit.element_bytes /
           std::min(kCoreBytesPerCycle, kChipBytesPerCycle / cores);
  }

  const TileProblem& problem_;
  const Platform& platform_;
  const bool in_registers_;
};

// The tile for rows cut in about `cuts` pieces, when there should be at most `tiles` in all.
TileChoice Candidate(const TileProblem& problem, int64_t longest, int64_t cuts, int64_t tiles,
                     int64_t cores) {
  const int64_t piece = std::max(CeilDiv(problem.cols, cuts), problem.shortest_cut);
  const int64_t cols = std::min({RoundUp(piece, problem.col_step), longest, problem.cols});
  const int64_t most_rows =
      std::min(problem.most_rows, problem.capacity / RoundUp(cols, problem.col_padding));
  const int64_t row_tiles = std::max(tiles / (CeilDiv(problem.cols, cols) * problem.copies),
                                     CeilDiv(problem.rows, most_rows));
  TileChoice tile{CeilDiv(problem.rows, row_tiles), cols, cores};
  tile.cores = std::min(cores, TilesOf(problem, tile));
  return tile;
}

}  // namespace

int64_t CoresWorthStarting(double cycles, const Platform& platform) {
  const auto cost = [&](int64_t cores) { return StartCycles(cores, platform) + cycles / cores; };
  int64_t fewest = 1, most = platform.cores;
  while (fewest < most) {
    const int64_t middle = (fewest + most) / 2;
    if (cost(middle + 1) < cost(middle)) {
      fewest = middle + 1;
    } else {
      most = middle;
    }
  }
  return fewest;
}

TileChoice ChooseTile(const TileProblem& problem, const Platform& platform) {
  const int64_t limit = std::min(problem.longest_cut, problem.capacity);
  const int64_t longest = problem.cols <= limit ? problem.cols : RoundDown(limit, problem.col_step);
  const int64_t all_rows = problem.rows * problem.copies;
  const int64_t fewest_cuts = CeilDiv(problem.cols, longest);
  const int64_t units = all_rows * RoundUp(problem.cols, problem.col_padding);
  const Costs costs(problem, platform);

  TileChoice best{};
  double best_cost = std::numeric_limits<double>::max();
  const auto consider = [&](int64_t cuts, int64_t tiles, int64_t cores) {
    const TileChoice tile = Candidate(problem, longest, std::max(cuts, fewest_cuts), tiles, cores);
    const double cost = costs.Of(tile);
    if (cost < best_cost) best = tile, best_cost = cost;
  };
  const auto consider_count = [&](int64_t tiles, int64_t cores) {
    for (int64_t more = 0; more < kTrials; ++more) consider(fewest_cuts + more, tiles, cores);
    if (tiles / all_rows >= fewest_cuts + kTrials) consider(tiles / all_rows, tiles, cores);
  };
  const auto consider_cores = [&](int64_t cores) {
    const int64_t fewest_waves = CeilDiv(units, problem.capacity * cores);
    for (int64_t waves = fewest_waves; waves < fewest_waves + kTrials; ++waves) {
      consider_count(waves * cores, cores);
      if (1 < waves && waves <= kTrials && cores > 2) {
        consider_count(waves * cores - cores / 3, cores);
      }
    }
  };
  // Tiles seldom divide evenly, so the best number of cores is only near this one.
  const int64_t worth = CoresWorthStarting(costs.Work(), platform);
  consider_cores(worth);
  const int64_t fewer = worth * 4 / 5, more = std::min<int64_t>(worth * 5 / 4 + 1, platform.cores);
  if (fewer > 0) consider_cores(fewer);
  if (more > worth) consider_cores(more);
  return best;
}

}  // namespace ascend_kernels
