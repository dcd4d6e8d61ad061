// Chooses the tile that finishes a two-dimensional problem soonest.
#pragma once

#include <cstdint>

namespace ascend_kernels {

// `copies` problems of `rows` x `cols` units, each of `unit_elements` elements.
struct TileProblem {
  int64_t rows;
  int64_t cols;
  int64_t copies;
  int64_t unit_elements;
  int64_t capacity;      // Units that a tile holds.
  int64_t col_padding;   // A tile's row takes a multiple of this many units.
  int64_t col_step;      // A row is cut at multiples of this.
  int64_t shortest_cut;  // Shorter pieces of a row copy slowly.
  int64_t longest_cut;
};

struct TileShape {
  int64_t rows;
  int64_t cols;
};

// Small problems get one short tile a core, for latency. Large ones get equal tiles near the
// capacity, in a number that the cores share evenly.
TileShape ChooseTile(const TileProblem& problem, int64_t cores);

}  // namespace ascend_kernels
