// How the host cuts the rows, and where it puts them in UB. Shared by host and device code.
//
//                part 0          part 1
//            +-------+-------+-------+----+
//   sample 0 |       :       |       :    |  tile 0, in band 0
//            +-------+-------+-------+----+
//            | piece : piece |       :    |  tile 1, in band 1
//            +-------+-------+-------+----+
//            |       :       |       :    |  tile 2, in band 0
//            +=======+=======+=======+====+
//   sample 1 |       :       |       :    |  tile 0, in band 0
//
// A sample is the rows that share their column operands. A tile is some consecutive rows of one.
// A part of a tile is what one step loads into a slot of UB. It is large, since memory is faster
// with long copies. A piece is what one instruction covers. It may be smaller, since its floats
// take more room. A band is every so many tiles of a sample. A core takes one job at a time: a
// band, either at full width or in one part.
#pragma once

#include "op_kernel/common/dtype.h"
#include "op_kernel/common/grid_tiling.h"
#include "op_kernel/common/units.h"
#include "op_kernel/rows/declaration.h"

namespace ascend_kernels::rows {

constexpr uint32_t kAxes = 5;
// The grid has the element operands' strides, and then the column operands'.
constexpr uint32_t kStrided = kMaxElements + kMaxColumns;
// A kernel has six flags of each kind. The column operands take one, and each slot takes one.
constexpr uint32_t kMaxSlots = 5;
constexpr uint32_t kGroupCols = 512;  // The terms under the first two levels of a row's tree.
constexpr uint32_t kWidestStride = kMaxRepeats * kBlockBytes / sizeof(float);  // Of a repeat.
constexpr uint32_t kMaxIndexedRows = 64;  // In a tile, so that one mask names the ignored ones.

// Cores never wait for each other, since that needs them all resident. Where they share a row's
// parts, a first launch leaves each part's accumulators in a workspace for a second.
enum class Launch : uint32_t { kOnly, kFirst, kSecond };

// Equally spaced buffers, in bytes.
struct Buffers {
  uint32_t first, step;
};

enum class Holding : uint16_t {
  kNone,      // This launch does not use the operand.
  kPerJob,    // Its floats stay in UB for a whole job.
  kAsStored,  // It stays in its 16 bits, which take less room, and each piece widens its columns.
  kPerStep,   // It has a row for each token, which travels with the elements.
};

struct ColumnTiling {
  Holding holding;
  uint16_t has_tensor;
  DType dtype;
  float offset;  // Added to an input.
  uint32_t floats;
  Buffers stored;  // In its own dtype: one for a job, or one for each slot.
};

// Byte offsets in UB. What belongs to a whole tile has a buffer for each turn.
struct UbLayout {
  Buffers slots[kMaxElements];  // An output has those of an input.
  Buffers values, part_results, picked;
  uint32_t block_results, group_results, part_counts, picked_floats, indices;
  // The 950 has the rest in registers.
  uint32_t floats[kMaxElements + 4], value_blocks, ones;
  uint32_t total;
};

struct IndexTiling {
  int64_t ignored;
  int64_t first, limit;  // The rows hold the columns from `first` on, of `limit` in all.
  DType dtype;
};

struct Tiling {
  Grid<kAxes, kStrided> grid;  // It counts rows. Axis 1 has a size even beyond the rank.
  int64_t samples, sample_rows, tiles, bands;  // The last two are for each sample.
  uint32_t cols, parts, part_cols;
  uint32_t jobs_across;  // A band's jobs: 1, or one for each part.
  uint32_t job_cols;
  uint32_t cores;  // No more than there are jobs.
  uint32_t tile_rows, pitch;
  uint32_t piece_rows, piece_cols;  // A piece of several rows has the part's whole width.
  uint32_t keeps_floats;            // A tile is one piece, so the map need not widen it again.
  bool calls_go_down;               // Over a piece, as in Shape.
  // A row in several parts leaves this many results to merge, each of `result_cols` columns.
  uint32_t results, result_cols;
  uint32_t slots, turns;
  Launch launch;
  // The functions that a tile's first steps run. If they include stages and the map, its parts stay
  // in their slots between the two. If `rereads`, they are loaded again for the map, from L2.
  uint32_t functions, rereads;
  // Where UB cannot hold both rows of a rounded sum, its addend has just kSlots buffers. Each part
  // of the sum is stored at once, and the output then replaces it.
  uint32_t relays_addend;
  uint32_t bypass_l2, sums_columns;
  uint32_t per_piece;      // A bit for each column operand whose floats are those of one piece.
  uint32_t value_tensors;  // A bit for each value that has one.
  // Short rows' column inputs are repeated this often, so that one instruction covers several rows.
  uint32_t column_copies;
  // In floats: from one value to the next, and from one row's part results to the next row's.
  uint32_t value_pitch, result_pitch;
  uint32_t block_results_step, group_results_step;  // In floats, between accumulators.
  float options[kMaxOptions];
  IndexTiling index;
  ColumnTiling columns[kMaxColumns];
  UbLayout ub;
};

struct KernelArguments {
  uint8_t* elements[kMaxElements];
  uint8_t* columns[kMaxColumns];  // A sum that several jobs share is [bands, samples, cols].
  uint8_t* values[kMaxValueTensors];
  uint8_t* index;
  uint8_t* part_results;  // [accumulators, rows, results]
  DType dtype;
  uint32_t variant;
  uint32_t cores;
  Tiling tiling;
};

}  // namespace ascend_kernels::rows
