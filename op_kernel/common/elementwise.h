// The kernel of every elementwise operator: it moves tiles, and a formula (formula.h) computes.
#pragma once

#include "op_kernel/common/formula.h"
#include "op_kernel/common/grid.h"
#include "op_kernel/common/pipeline.h"
#include "op_kernel/common/spread.h"
#include "op_kernel/common/strips.h"

namespace ascend_kernels {

struct ElementwiseAddresses {
  GM_ADDR outputs[kMaxOutputs];
  GM_ADDR inputs[kMaxInputs];
};

template <typename Formula, typename T>
class Elementwise {
 public:
  __aicore__ inline Elementwise(AscendC::TPipe& pipe, const ElementwiseAddresses& addresses,
                                const ElementwiseTiling& tiling)
      : tiling_(tiling), ub_(pipe, tiling.ub.total), spreader_(ub_, tiling) {
    for (uint32_t i = 0; i < kOutputs; ++i) gm_[i] = GlobalAt<T>(addresses.outputs[i]);
    for (uint32_t i = 0; i < kInputs; ++i) {
      const uint32_t operand = kMaxOutputs + i;
      gm_[operand] = GlobalAt<T>(addresses.inputs[i], (tiling.bypass_l2 >> operand & 1) != 0);
    }
  }

  __aicore__ inline int64_t Steps() const { return TilesDealtToCore(tiling_.tiles); }

  __aicore__ inline void Load(int64_t step, uint32_t slot) {
    Tile& tile = tiles_[slot];
    int64_t indices[kElementwiseAxes];
    Locate(tiling_.grid, DealtTile(step), indices, tile.offsets);
    tile.cols = PieceLength(tiling_.cols, tiling_.tile_cols, indices[0]);
    tile.rows = PieceLength(tiling_.rows, tiling_.tile_rows, indices[1]);
    if (HasStrips()) {
      CopyAsStrips<Direction::kLoad>(slot, kMaxOutputs, kInputs, tiling_.input_pairing);
      return;
    }
    for (uint32_t operand = kMaxOutputs; operand < kMaxOutputs + kInputs; ++operand) {
      if (operand != tiling_.spread.operand) {
        CopyAsRows<Direction::kLoad>(slot, operand);
      } else if (NeedsValues(step)) {
        CopyRows<Direction::kLoad>(Slot(operand, slot), gm_[operand][tile.offsets[operand]],
                                   spreader_.ValuesFor(tile.cols), Rows{1, 0, 0});
      }
    }
  }

  __aicore__ inline void Prepare() {
    PrepareFormula<Formula>(ub_, tiling_.ub);
    if (Spreads()) spreader_.Prepare();
  }

  __aicore__ inline void Compute(int64_t step, uint32_t slot) {
    const Tile& tile = tiles_[slot];
    TileOperands<T> operands;
    uint32_t count;
    if (HasStrips()) {
      for (uint32_t i = 0; i < kOutputs; ++i) operands.outputs[i] = Lines(i);
      for (uint32_t i = 0; i < kInputs; ++i) operands.inputs[i] = Lines(i);
      count = tiling_.tile_rows * tile.cols;
      Transpose<Direction::kLoad>(slot, kMaxOutputs, kInputs, tiling_.input_pairing);
    } else {
      for (uint32_t i = 0; i < kOutputs; ++i) operands.outputs[i] = Slot(i, slot);
      for (uint32_t i = 0; i < kInputs; ++i) operands.inputs[i] = Slot(kMaxOutputs + i, slot);
      count = tile.rows * PadToBlock<T>(tile.cols);
    }
    if (Spreads()) {
      if (NeedsValues(step)) spreader_.TakeValues(Slot(tiling_.spread.operand, slot));
      operands.inputs[tiling_.spread.operand - kMaxOutputs] = spreader_.Spread(count);
    }
    ApplyFormula<Formula>(operands, count, ub_, tiling_);
    if (HasStrips()) Transpose<Direction::kStore>(slot, 0, kOutputs, tiling_.output_pairing);
  }

  __aicore__ inline void Store(int64_t /*step*/, uint32_t slot) {
    if (HasStrips()) {
      CopyAsStrips<Direction::kStore>(slot, 0, kOutputs, tiling_.output_pairing);
      return;
    }
    CopyAsRows<Direction::kStore>(slot, 0);
    if constexpr (kOutputs > 1) CopyAsRows<Direction::kStore>(slot, 1);
  }

 private:
  static constexpr uint32_t kOutputs = Formula::kOutputs;
  static constexpr uint32_t kInputs = Formula::kInputs;

  struct Tile {
    int64_t offsets[kMaxOperands];
    uint32_t rows;
    uint32_t cols;
  };

  __aicore__ inline Local<T> Slot(uint32_t operand, uint32_t slot) {
    return ub_.At<T>(tiling_.ub.slots[operand][slot]);
  }

  // A tiling has strips, or a spread input, or neither.
  __aicore__ inline bool HasStrips() const { return tiling_.strip_rows != 0; }
  __aicore__ inline bool Spreads() const { return tiling_.spread.operand != 0; }

  __aicore__ inline bool NeedsValues(int64_t step) const {
    return step == 0 || tiling_.spread.varies != 0;
  }

  // Input i as lines, and later output i.
  __aicore__ inline Local<T> Lines(uint32_t i) { return ub_.At<T>(tiling_.ub.unpacked[i]); }

  template <Direction kDirection>
  __aicore__ inline void CopyAsRows(uint32_t slot, uint32_t operand) {
    const Tile& tile = tiles_[slot];
    const Rows rows{tile.rows, tiling_.row_strides[operand], PadToBlock<T>(tile.cols)};
    CopyRows<kDirection>(Slot(operand, slot), gm_[operand][tile.offsets[operand]], tile.cols, rows);
  }

  // Copies operands `first` to `first + count`. A pair travels whole, in its first one's slot.
  template <Direction kDirection>
  __aicore__ inline void CopyAsStrips(uint32_t slot, uint32_t first, uint32_t count,
                                      Pairing pairing) {
    const Tile& tile = tiles_[slot];
    const uint32_t elements = tile.rows * tile.cols;
    const uint32_t strip = tiling_.strip_rows * tile.cols;
    const bool paired = pairing != Pairing::kNone;
    if (paired) {
      const uint32_t left = first + (pairing == Pairing::kSwapped ? 1 : 0);
      CopyStrips<kDirection>(Slot(first, slot), gm_[left][tile.offsets[left]], 2 * elements,
                             2 * strip);
    }
    for (uint32_t operand = first + (paired ? 2 : 0); operand < first + count; ++operand) {
      CopyStrips<kDirection>(Slot(operand, slot), gm_[operand][tile.offsets[operand]], elements,
                             strip);
    }
  }

  template <Direction kDirection>
  __aicore__ inline void Transpose(uint32_t slot, uint32_t first, uint32_t count, Pairing pairing) {
    constexpr bool kToLines = kDirection == Direction::kLoad;
    const uint32_t strip = tiling_.strip_rows * tiling_.tile_cols;
    const bool paired = pairing != Pairing::kNone;
    const uint32_t left = pairing == Pairing::kSwapped ? 1 : 0;
    if (paired && tiling_.tile_cols == 1) {
      TransposePairs<kDirection>(Slot(first, slot), Lines(left), Lines(1 - left), 2 * strip);
    } else if (paired) {
      const Local<T> both = ub_.At<T>(tiling_.ub.lines);
      if constexpr (kToLines) {
        TransposeStrips<kDirection>(Slot(first, slot), both, 2 * strip);
        VectorBarrier();
      }
      CopyHalves<kDirection>(both, Lines(left), Lines(1 - left), tiling_.strip_rows,
                             tiling_.tile_cols);
      if constexpr (!kToLines) {
        VectorBarrier();
        TransposeStrips<kDirection>(Slot(first, slot), both, 2 * strip);
      }
    }
    for (uint32_t i = paired ? 2 : 0; i < count; ++i) {
      TransposeStrips<kDirection>(Slot(first + i, slot), Lines(i), strip);
    }
    VectorBarrier();
  }

  const ElementwiseTiling& tiling_;
  Ub ub_;
  Spreader<T> spreader_;
  Global<T> gm_[kMaxOperands];
  Tile tiles_[kSlots];
};

template <typename Formula, DType kType>
__aicore__ inline void RunElementwise(const ElementwiseAddresses& addresses,
                                      const ElementwiseTiling& tiling) {
  // The 310P cannot store a tail exactly, and the host never launches this there.
  if constexpr (!ASCEND_IS_310P) RunKernel<Elementwise<Formula, Element<kType>>>(addresses, tiling);
}

}  // namespace ascend_kernels
