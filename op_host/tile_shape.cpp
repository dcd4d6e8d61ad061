#include "op_host/tile_shape.h"

#include <algorithm>
#include <limits>

#include "op_host/integer.h"

namespace ascend_kernels {
namespace {

// Costs are counted in the time of one element. A vector instruction's fixed cost is that of
// 22 repeats, and a tile pays it once for each pass that its elements take.
constexpr int64_t kTileCost = 1400;
constexpr int64_t kCoreCost = 8;  // Each core lengthens the launch.
constexpr int64_t kTrials = 4;

int64_t Cost(const TileProblem& problem, const TileShape& tile, int64_t cores) {
  const int64_t tiles =
      CeilDiv(problem.rows, tile.rows) * CeilDiv(problem.cols, tile.cols) * problem.copies;
  const int64_t elements =
      tile.rows * RoundUp(tile.cols, problem.col_padding) * problem.unit_elements;
  // The first load and the last store overlap nothing.
  return CeilDiv(tiles, cores) * (elements + kTileCost) + elements +
         std::min(tiles, cores) * kCoreCost;
}

// The tile for rows cut in about `cuts` pieces, when there should be at most `tiles` in all.
TileShape Candidate(const TileProblem& problem, int64_t longest, int64_t cuts, int64_t tiles) {
  const int64_t piece = std::max(CeilDiv(problem.cols, cuts), problem.shortest_cut);
  const int64_t cols = std::min({RoundUp(piece, problem.col_step), longest, problem.cols});
  const int64_t most_rows = problem.capacity / RoundUp(cols, problem.col_padding);
  const int64_t row_tiles = std::max(tiles / (CeilDiv(problem.cols, cols) * problem.copies),
                                     CeilDiv(problem.rows, most_rows));
  return {CeilDiv(problem.rows, row_tiles), cols};
}

}  // namespace

TileShape ChooseTile(const TileProblem& problem, int64_t cores) {
  const int64_t limit = std::min(problem.longest_cut, problem.capacity);
  const int64_t longest = problem.cols <= limit ? problem.cols : RoundDown(limit, problem.col_step);
  const int64_t all_rows = problem.rows * problem.copies;
  const int64_t fewest_cuts = CeilDiv(problem.cols, longest);
  const int64_t fewest_waves =
      CeilDiv(all_rows * RoundUp(problem.cols, problem.col_padding), problem.capacity * cores);

  TileShape best{};
  int64_t best_cost = std::numeric_limits<int64_t>::max();
  const auto consider = [&](int64_t cuts, int64_t tiles) {
    const TileShape tile = Candidate(problem, longest, std::max(cuts, fewest_cuts), tiles);
    const int64_t cost = Cost(problem, tile, cores);
    if (cost < best_cost) best = tile, best_cost = cost;
  };
  const auto consider_count = [&](int64_t tiles) {
    for (int64_t more = 0; more < kTrials; ++more) consider(fewest_cuts + more, tiles);
    consider(tiles / all_rows, tiles);
  };
  for (int64_t more = 0; more < kTrials; ++more) consider_count((fewest_waves + more) * cores);
  if (fewest_waves == 1) {
    for (int64_t tiles = cores / 2; tiles > 0; tiles /= 2) consider_count(tiles);
  }
  return best;
}

}  // namespace ascend_kernels
