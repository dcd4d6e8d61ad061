// Chooses the tile that finishes a two-dimensional problem soonest.
#pragma once

#include <cmath>
#include <cstdint>
#include <limits>

#include "op_host/platform.h"

namespace ascend_kernels {

// Roughly what one unit of a problem takes.
struct UnitWork {
  int64_t elements;
  int64_t passes;         // Vector instructions over each element.
  int64_t element_bytes;  // Loaded and stored for each element.
};

// `copies` problems of `rows` x `cols` units.
struct TileProblem {
  int64_t rows;
  int64_t cols;
  int64_t copies;
  UnitWork unit;
  int64_t capacity;      // Units that a tile holds.
  int64_t col_padding;   // A tile's row takes a multiple of this many units.
  int64_t col_step;      // A row is cut at multiples of this.
  int64_t shortest_cut;  // Shorter pieces of a row copy slowly.
  int64_t longest_cut;
  int64_t most_rows = std::numeric_limits<int64_t>::max();
};

struct TileChoice {
  int64_t rows;
  int64_t cols;
  int64_t cores;
};

// What one more launch of a small kernel takes, mostly to fetch its code.
constexpr double kSmallLaunchCycles = 8000;

// What each further core adds to a launch.
inline double CoreStartCycles(const Platform& platform) {
  return platform.arch == Arch::k950 ? 18 : 80;
}

// The whole cost of starting `cores` cores: how much later the last of them begins than a core that
// runs alone. Before the 950, they also take turns to fetch the kernel's code, which holds up all.
inline double StartCycles(int64_t cores, const Platform& platform) {
  const double others = cores - 1;
  const double fetch = platform.arch == Arch::k950 ? 0 : 420;
  return others * CoreStartCycles(platform) + fetch * std::sqrt(others * std::sqrt(others));
}

// The number of cores that is soonest done with work that would take one of them `cycles`.
int64_t CoresWorthStarting(double cycles, const Platform& platform);

// Small problems get a tile or a few on each core that is worth starting. Large ones get equal
// tiles near the capacity, in a number that lets the cores finish together.
TileChoice ChooseTile(const TileProblem& problem, const Platform& platform);

}  // namespace ascend_kernels
