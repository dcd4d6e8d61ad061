// What the host tells the rotary kernels. Shared by host and device code.
#pragma once

#include "op_kernel/common/dtype.h"
#include "op_kernel/common/grid_tiling.h"
#include "op_kernel/common/units.h"

namespace ascend_kernels {

// For the table gradients, kRotaryOut is the incoming gradient and the tables are written.
constexpr uint32_t kRotaryOut = 0;
constexpr uint32_t kRotaryX = 1;
constexpr uint32_t kRotaryCos = 2;
constexpr uint32_t kRotarySin = 3;
constexpr uint32_t kRotaryOperands = 4;
constexpr uint32_t kRotaryAxes = 9;

// How each channel is brought to its partner's place.
enum class Swap : uint32_t {
  kBlocks,  // Halves of whole blocks: two copies.
  kPairs,   // Adjacent 16-bit channels: rotate each 32-bit word.
  kGather,  // Anything else.
};

// Byte offsets in UB. The float buffers are named for their use in the forward kernel.
struct RotaryBuffers {
  uint32_t slots[kRotaryOperands][kSlots];
  uint32_t x;
  uint32_t swapped;
  uint32_t cos;
  uint32_t sin;
  uint32_t signs;
  uint32_t partners;  // Gather offsets.
  uint32_t grad;      // This and the totals serve the table gradients.
  uint32_t cos_total;
  uint32_t sin_total;
  uint32_t total;
};

// A tile is `tile_positions` x `tile_heads` rows. The tables vary along positions and not along
// heads, whatever those axes mean to the caller. The grid's first axes are those along which the
// tables stay the same, tiles of heads first, so `steps_per_table` steps in a row share a table.
struct RotaryTiling {
  Grid<kRotaryAxes, kRotaryOperands> grid;
  int64_t steps;
  int64_t steps_per_table;
  int64_t positions;
  int64_t heads;
  int64_t position_strides[kRotaryOperands];
  int64_t head_strides[kRotaryOperands];
  // A row too long for UB is worked in pieces; in half mode a piece is two segments this far apart.
  int64_t segment_stride;
  uint32_t segments;
  uint32_t position_axis;  // In the grid.
  uint32_t tile_positions;
  uint32_t tile_heads;
  uint32_t heads_inner;  // Whether a position's heads are adjacent in UB.
  uint32_t cols;         // Of a segment of x.
  uint32_t table_cols;   // Of a segment of a table. Channels from here on pass through.
  uint32_t row_pitch;    // In UB, for all segments.
  uint32_t partner_distance;
  uint32_t interleave;
  uint32_t transpose;
  Swap swap;
  uint32_t bypass_l2;
  RotaryBuffers ub;
};

struct RotaryLaunch {
  uint8_t* operands[kRotaryOperands];
  DType dtype;
  DType table_dtype;
  uint32_t cores;
  RotaryTiling tiling;
};

}  // namespace ascend_kernels
