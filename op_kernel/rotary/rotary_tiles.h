// Finds and copies the tiles of the rotary kernels.
#pragma once

#include "op_kernel/common/grid.h"
#include "op_kernel/common/row_copy.h"
#include "op_kernel/rotary/rotary_tiling.h"

namespace ascend_kernels {

struct RotaryAddresses {
  GM_ADDR operands[kRotaryOperands];
};

struct RotaryTile {
  int64_t offsets[kRotaryOperands];
  uint32_t positions;
  uint32_t heads;
  uint32_t elements;  // In UB, up to the end of the last row in use.
  int64_t step_in_table;
};

class RotaryTiles {
 public:
  // Each core takes consecutive steps, in whole batches of `batch`.
  __aicore__ inline RotaryTiles(const RotaryTiling& tiling, int64_t batch) : tiling_(tiling) {
    const RotaryLayout& layout = tiling.layout;
    const bool heads_inner = layout.heads_inner != 0;
    position_pitch_ = heads_inner ? layout.group_pitch : layout.row_pitch;
    head_pitch_ = heads_inner ? layout.row_pitch : layout.group_pitch;
    const int64_t batches = tiling.steps / batch;
    const int64_t core = AscendC::GetBlockIdx() - tiling.first_core;
    first_step_ = batches * core / tiling.cores * batch;
    steps_ = batches * (core + 1) / tiling.cores * batch - first_step_;
  }

  __aicore__ inline int64_t Steps() const { return steps_; }

  __aicore__ inline void Find(RotaryTile& tile, int64_t step) const {
    int64_t indices[kRotaryAxes];
    Locate(tiling_.grid, first_step_ + step, indices, tile.offsets);
    tile.heads = PieceLength(tiling_.heads, tiling_.tile_heads, indices[0]);
    tile.positions =
        PieceLength(tiling_.positions, tiling_.tile_positions, indices[tiling_.position_axis]);
    tile.elements = (tile.positions - 1) * position_pitch_ + (tile.heads - 1) * head_pitch_ +
                    tiling_.layout.row_pitch;
    tile.step_in_table = (first_step_ + step) % tiling_.steps_per_table;
  }

  // For an operand of x's shape.
  template <Direction kDirection, typename T>
  __aicore__ inline void CopyTile(const Local<T>& ub, const Global<T>& gm, uint32_t operand,
                                  const RotaryTile& tile) const {
    const Rows positions{tile.positions, tiling_.position_strides[operand], position_pitch_};
    const Rows heads{tile.heads, tiling_.head_strides[operand], head_pitch_};
    const bool heads_inner = tiling_.layout.heads_inner != 0;
    CopySegments<kDirection>(ub, gm[tile.offsets[operand]], tiling_.cols,
                             heads_inner ? heads : positions, heads_inner ? positions : heads);
  }

  // One row for each position.
  template <Direction kDirection, typename T>
  __aicore__ inline void CopyTable(const Local<T>& ub, const Global<T>& gm, uint32_t operand,
                                   const RotaryTile& tile) const {
    const Rows positions{tile.positions, tiling_.position_strides[operand],
                         tiling_.layout.table_pitch};
    CopySegments<kDirection>(ub, gm[tile.offsets[operand]], tiling_.table_cols, positions,
                             Rows{1, 0, 0});
  }

 private:
  template <Direction kDirection, typename T>
  __aicore__ inline void CopySegments(const Local<T>& ub, const Global<T>& gm, uint32_t cols,
                                      const Rows& inner, const Rows& outer) const {
    for (uint32_t segment = 0; segment < tiling_.segments; ++segment) {
      CopyRows<kDirection>(ub[segment * tiling_.partner_distance],
                           gm[segment * tiling_.segment_stride], cols, inner, outer);
    }
  }

  const RotaryTiling& tiling_;
  int64_t first_step_;
  int64_t steps_;
  uint32_t position_pitch_, head_pitch_;  // In UB.
};

}  // namespace ascend_kernels
