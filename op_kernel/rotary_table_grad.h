// dcos = sum(grad * x) and dsin = sum(grad * rot(x)), over the axes that the tables broadcast on.
//
// One core owns each tile of the tables and adds in a fixed order, so the sums are reproducible.
// A tile's heads are outermost in UB, which makes summing over them a matter of folding in half.
#pragma once

#include "op_kernel/rotary_partners.h"
#include "op_kernel/rotary_tiles.h"

namespace ascend_kernels {

template <typename T, typename Table>
class RotaryTableGrad {
 public:
  __aicore__ inline RotaryTableGrad(AscendC::TPipe& pipe, const RotaryAddresses& addresses,
                                    const RotaryTiling& tiling)
      : tiling_(tiling),
        ub_(pipe, tiling.ub.total),
        tiles_(tiling, tiling.steps_per_table),
        partners_(ub_, tiling),
        grad_(GlobalAt<T>(addresses.operands[kRotaryOut], tiling.bypass_l2 != 0)),
        x_(GlobalAt<T>(addresses.operands[kRotaryX], tiling.bypass_l2 != 0)),
        dcos_(GlobalAt<Table>(addresses.operands[kRotaryCos])),
        dsin_(GlobalAt<Table>(addresses.operands[kRotarySin])),
        cos_sums_(ub_.At<float>(tiling.ub.cos)),
        sin_sums_(ub_.At<float>(tiling.ub.sin)),
        cos_total_(ub_.At<float>(tiling.ub.cos_total)),
        sin_total_(ub_.At<float>(tiling.ub.sin_total)),
        head_elements_(tiling.tile_positions * tiling.row_pitch) {}

  __aicore__ inline int64_t Steps() const { return tiles_.Steps(); }

  __aicore__ inline void Load(int64_t step, uint32_t slot) {
    RotaryTile& tile = in_flight_[slot];
    tiles_.Find(tile, step);
    tiles_.CopyTile<Direction::kLoad>(Slot<T>(kRotaryOut, slot), grad_, kRotaryOut, tile);
    tiles_.CopyTile<Direction::kLoad>(Slot<T>(kRotaryX, slot), x_, kRotaryX, tile);
  }

  __aicore__ inline void Prepare() { partners_.Prepare(); }

  __aicore__ inline void Compute(int64_t /*step*/, uint32_t slot) {
    const RotaryTile& tile = in_flight_[slot];
    const int64_t step_in_batch = tile.step_in_table % kStepsPerBatch;
    if (tile.step_in_table == 0) Clear(cos_total_, sin_total_, head_elements_);
    if (step_in_batch == 0) Clear(cos_sums_, sin_sums_, head_elements_ * tiling_.tile_heads);
    Accumulate(slot, tile.rows);
    if (step_in_batch == kStepsPerBatch - 1 || EndsTable(tile)) AddBatchToTotals();
    if (EndsTable(tile)) Finish(slot);
  }

  __aicore__ inline void Store(int64_t /*step*/, uint32_t slot) {
    const RotaryTile& tile = in_flight_[slot];
    if (!EndsTable(tile)) return;
    tiles_.CopyTable<Direction::kStore>(Slot<Table>(kRotaryCos, slot), dcos_, kRotaryCos, tile);
    tiles_.CopyTable<Direction::kStore>(Slot<Table>(kRotarySin, slot), dsin_, kRotarySin, tile);
  }

 private:
  // Summing in two levels keeps a long sum's rounding error from growing with every term.
  static constexpr int64_t kStepsPerBatch = 32;

  template <typename U>
  __aicore__ inline Local<U> Slot(uint32_t operand, uint32_t slot) {
    return ub_.At<U>(tiling_.ub.slots[operand][slot]);
  }

  __aicore__ inline bool EndsTable(const RotaryTile& tile) const {
    return tile.step_in_table == tiling_.steps_per_table - 1;
  }

  __aicore__ inline void Clear(const Local<float>& cos, const Local<float>& sin, uint32_t count) {
    AscendC::Duplicate(cos, 0.0f, static_cast<int32_t>(count));
    AscendC::Duplicate(sin, 0.0f, static_cast<int32_t>(count));
    VectorBarrier();
  }

  __aicore__ inline void AddBoth(const Local<float>& cos, const Local<float>& cos_term,
                                 const Local<float>& sin, const Local<float>& sin_term,
                                 uint32_t count) {
    AscendC::Add(cos, cos, cos_term, static_cast<int32_t>(count));
    AscendC::Add(sin, sin, sin_term, static_cast<int32_t>(count));
    VectorBarrier();
  }

  __aicore__ inline void Accumulate(uint32_t slot, uint32_t rows) {
    const uint32_t count = rows * tiling_.row_pitch;
    const Local<float> product = ub_.At<float>(tiling_.ub.x);
    const Local<float> swapped = ub_.At<float>(tiling_.ub.swapped);
    const Local<float> grad =
        Widen(ub_.At<float>(tiling_.ub.grad), Slot<T>(kRotaryOut, slot), count);
    const Local<float> x = partners_.WidenAndSwap(product, swapped, Slot<T>(kRotaryX, slot), rows);
    AscendC::Mul(product, x, grad, static_cast<int32_t>(count));
    AscendC::Mul(swapped, swapped, grad, static_cast<int32_t>(count));
    VectorBarrier();
    AddBoth(cos_sums_, product, sin_sums_, swapped, count);
  }

  __aicore__ inline void AddBatchToTotals() {
    for (uint32_t heads = tiling_.tile_heads; heads > 1;) {
      const uint32_t folded = heads / 2;
      heads -= folded;
      const uint32_t upper = heads * head_elements_;
      AddBoth(cos_sums_, cos_sums_[upper], sin_sums_, sin_sums_[upper], folded * head_elements_);
    }
    AddBoth(cos_total_, cos_sums_, sin_total_, sin_sums_, head_elements_);
  }

  __aicore__ inline void Finish(uint32_t slot) {
    const Local<Table> dcos = Slot<Table>(kRotaryCos, slot);
    const Local<Table> dsin = Slot<Table>(kRotarySin, slot);
    partners_.ApplySigns(ResultFor(dsin, sin_total_), sin_total_, tiling_.tile_positions);
    if constexpr (std::is_same_v<Table, float>) AscendC::DataCopy(dcos, cos_total_, head_elements_);
    Narrow(dcos, cos_total_, head_elements_);
    Narrow(dsin, sin_total_, head_elements_);
    VectorBarrier();
  }

  const RotaryTiling& tiling_;
  Ub ub_;
  RotaryTiles tiles_;
  RotaryPartners partners_;
  Global<T> grad_, x_;
  Global<Table> dcos_, dsin_;
  Local<float> cos_sums_, sin_sums_, cos_total_, sin_total_;
  uint32_t head_elements_;
  RotaryTile in_flight_[kSlots];
};

template <DType kType, DType kTableType>
__aicore__ inline void RunRotaryTableGrad(const RotaryAddresses& addresses,
                                          const RotaryTiling& tiling) {
  RunKernel<RotaryTableGrad<Element<kType>, Element<kTableType>>>(addresses, tiling);
}

}  // namespace ascend_kernels
