// Finishes sums that cores have shared: adds their float32 parts pairwise, and rounds once.
// Atomic adds would save this launch, but their order changes from run to run.
#pragma once

#include "op_kernel/common/grid.h"
#include "op_kernel/common/pipeline.h"
#include "op_kernel/common/row_copy.h"
#include "op_kernel/sum_parts/sum_parts_tiling.h"

namespace ascend_kernels {

struct SumPartsAddresses {
  GM_ADDR outputs[2];
  GM_ADDR parts[2];
};

template <typename T>
class SumParts {
 public:
  __aicore__ inline SumParts(AscendC::TPipe& pipe, const SumPartsAddresses& addresses,
                             const SumPartsTiling& tiling)
      : tiling_(tiling), addresses_(addresses), ub_(pipe, tiling.ub_total) {}

  __aicore__ inline int64_t Steps() const { return TilesDealtToCore(tiling_.tiles); }

  __aicore__ inline void Load(int64_t step, uint32_t slot) {
    int64_t indices[kSumPartsAxes];
    int64_t offsets[1];
    Locate(tiling_.grid, DealtTile(step), indices, offsets);
    const uint32_t cols = PieceLength(tiling_.cols, tiling_.tile_cols, indices[0]);
    tiles_[slot] = {offsets[0], indices[1], cols};
    CopyRows<Direction::kLoad>(ub_.At<float>(tiling_.terms[slot]),
                               GlobalAt<float>(addresses_.parts[indices[1]])[offsets[0]], cols,
                               Rows{tiling_.parts, tiling_.part_stride, PadToBlock<float>(cols)});
  }

  __aicore__ inline void Prepare() {}

  __aicore__ inline void Compute(int64_t /*step*/, uint32_t slot) {
    const uint32_t pitch = PadToBlock<float>(tiles_[slot].cols);
    const Local<float> terms = ub_.At<float>(tiling_.terms[slot]);
    const Local<T> sums = ub_.At<T>(tiling_.sums[slot]);
    FoldRows(ResultFor(sums, terms), terms, tiling_.parts, pitch);
    if constexpr (std::is_same_v<T, float>) {
      if (tiling_.parts == 1) AscendC::DataCopy(sums, terms, pitch);
    }
    Narrow(sums, terms, pitch);
  }

  __aicore__ inline void Store(int64_t /*step*/, uint32_t slot) {
    const Tile& tile = tiles_[slot];
    CopyRows<Direction::kStore>(ub_.At<T>(tiling_.sums[slot]),
                                GlobalAt<T>(addresses_.outputs[tile.output])[tile.offset],
                                tile.cols, Rows{1, 0, 0});
  }

 private:
  struct Tile {
    int64_t offset;
    int64_t output;
    uint32_t cols;
  };

  const SumPartsTiling& tiling_;
  const SumPartsAddresses& addresses_;
  Ub ub_;
  Tile tiles_[kSlots];
};

}  // namespace ascend_kernels
