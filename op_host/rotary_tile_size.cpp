// How many positions and heads make a tile of the rotary kernels.
#include <limits>

#include "op_host/rotary_problem.h"
#include "op_host/tile_shape.h"

namespace ascend_kernels::rotary {
namespace {

constexpr int64_t kShortestBurstBytes = 512;

// Vector cycles for a repeat of x.
int64_t Passes(const RotaryTiling& tiling) {
  return tiling.swap == Swap::kGather ? 18 : tiling.swap == Swap::kWords ? 13 : 8;
}

// How many groups of `rows` rows fit.
int64_t MostGroups(const Problem& problem, const RotaryTiling& tiling, int64_t capacity,
                   int64_t rows) {
  return capacity / RoundUp(rows * tiling.layout.row_pitch, kBlockBytes / problem.Bytes());
}

void ChooseMapTile(const Problem& problem, int64_t capacity, RotaryTiling& tiling) {
  const RotaryLayout& layout = tiling.layout;
  const bool heads_inner = layout.heads_inner != 0;
  const int64_t most_rows =
      capacity / (heads_inner ? layout.row_pitch : std::max(layout.row_pitch, layout.table_pitch));
  const int64_t row_bytes = tiling.cols * problem.Bytes();
  const int64_t inner = heads_inner ? problem.heads.size : problem.positions.size;
  const int64_t outer = heads_inner ? problem.positions.size : problem.heads.size;
  // Fewer heads in a tile mean more tiles for each table that is prepared. Longer copies gain
  // nothing, but for wasting less at their unaligned ends. A cache's rows are loaded one by one, so
  // there a tile has fewer positions.
  const int64_t aligned_burst_bytes = problem.options.Cached() ? 2048 : 1024;
  const int64_t good_burst_bytes = row_bytes % 128 == 0 ? aligned_burst_bytes : 4096;
  const int64_t most_positions = MostPositions(problem, layout).value_or(most_rows);
  const int64_t longest = heads_inner ? std::max(CeilDiv(good_burst_bytes, row_bytes),
                                                 most_rows / std::min(outer, most_positions))
                                      : most_positions;
  TileChoice tile = ChooseTile({outer,
                                inner,
                                Product(problem.same_table) * Product(problem.new_table),
                                {layout.row_pitch, Passes(tiling), 2 * problem.Bytes()},
                                most_rows,
                                1,
                                1,
                                CeilDiv(kShortestBurstBytes, row_bytes),
                                longest,
                                heads_inner ? most_positions : most_rows},
                               problem.platform);
  tile.rows = std::min(tile.rows, MostGroups(problem, tiling, capacity, tile.cols));
  tiling.tile_heads = static_cast<uint32_t>(heads_inner ? tile.cols : tile.rows);
  tiling.tile_positions = static_cast<uint32_t>(heads_inner ? tile.rows : tile.cols);
  tiling.parts = 1;
  tiling.cores = static_cast<uint32_t>(tile.cores);
}

struct SumTile {
  int64_t positions;
  int64_t heads;
  int64_t tables;  // Tiles of the tables.
  int64_t steps_per_table;
  int64_t parts;
  int64_t cores;
};

// A rough count of cycles, which only has to rank tiles.
double Cost(const Problem& problem, const RotaryTiling& tiling, const SumTile& tile) {
  constexpr double kStepCycles = 300, kFinishCycles = 1600;
  constexpr double kCoreBytesPerCycle = 45, kChipBytesPerCycle = 2000;
  const Platform& platform = problem.platform;
  const double cores = tile.cores;
  const double repeats = 1.0 * tile.positions * tile.heads * tiling.layout.row_pitch / kLanes;
  const double burst = (tiling.layout.heads_inner != 0 ? tile.heads : tile.positions) *
                       tiling.cols * problem.Bytes();
  const double waste = tiling.cols * problem.Bytes() % 256 == 0 ? 1 : 1 + 512 / burst;
  const double copy = 2 * repeats * kLanes * problem.Bytes() * waste /
                      std::min(kCoreBytesPerCycle, kChipBytesPerCycle / cores);
  const double compute = repeats * Passes(tiling) + kStepCycles;
  const double table = CeilDiv(tile.steps_per_table, tile.parts) * std::max(compute, copy) +
                       4 * repeats + kFinishCycles;
  return CeilDiv(tile.tables, tile.cores) * table + std::min(compute, copy) +
         StartCycles(tile.cores, platform) + (tile.parts > 1 ? kSmallLaunchCycles : 0);
}

// Each sum belongs to one core, unless the tables are so small that a second launch is worth it.
void ChooseSumTile(const Problem& problem, int64_t capacity, RotaryTiling& tiling) {
  const int64_t all_positions = problem.positions.size, all_heads = problem.heads.size;
  SumTile best{};
  double best_cost = std::numeric_limits<double>::max();
  const int64_t most_positions = tiling.layout.heads_inner != 0
                                     ? MostGroups(problem, tiling, capacity, 1)
                                     : capacity / tiling.layout.row_pitch;
  for (int64_t most = std::min(all_positions, most_positions); most > 0; most = most * 7 / 8) {
    const int64_t position_tiles = CeilDiv(all_positions, most);
    const int64_t positions = most = CeilDiv(all_positions, position_tiles);
    const int64_t most_heads =
        tiling.layout.heads_inner != 0
            ? RoundDown(capacity / positions, kBlockBytes / problem.Bytes()) /
                  tiling.layout.row_pitch
            : MostGroups(problem, tiling, capacity, positions);
    const int64_t head_tiles = CeilDiv(all_heads, most_heads);
    SumTile tile{positions,
                 CeilDiv(all_heads, head_tiles),
                 position_tiles * Product(problem.new_table),
                 head_tiles * Product(problem.same_table),
                 1,
                 1};
    const int64_t most_parts = std::min(problem.platform.cores / tile.tables, tile.steps_per_table);
    for (const int64_t parts : {int64_t{1}, most_parts / 4, most_parts / 3, most_parts / 2,
                                most_parts * 3 / 4, most_parts}) {
      tile.parts = std::max<int64_t>(parts, 1);
      // No more cores start than it takes to finish in the fewest waves.
      const int64_t shares = tile.tables * tile.parts;
      tile.cores = CeilDiv(shares, CeilDiv(shares, problem.platform.cores));
      const double cost = Cost(problem, tiling, tile);
      if (cost < best_cost) best = tile, best_cost = cost;
    }
  }
  tiling.tile_positions = static_cast<uint32_t>(best.positions);
  tiling.tile_heads = static_cast<uint32_t>(best.heads);
  tiling.parts = static_cast<uint32_t>(best.parts);
  tiling.cores = static_cast<uint32_t>(best.cores);
}

}  // namespace

void ChooseTileSize(const Problem& problem, int64_t capacity, RotaryTiling& tiling) {
  if (capacity < std::max(tiling.layout.row_pitch, tiling.layout.table_pitch)) {
    throw UnsupportedError("the chip reports too small a UB");
  }
  (problem.Sums() ? ChooseSumTile : ChooseMapTile)(problem, capacity, tiling);
}

}  // namespace ascend_kernels::rotary
