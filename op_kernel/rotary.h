// out = x * cos + rot(x) * sin, or the transposed map, which takes a gradient to dx.
//
// Both are x * cos + swap(x) * sin', where sin' has the signs folded in and, for the transposed
// map, is itself swapped. A table tile is prepared once and serves every head and batch.
#pragma once

#include "op_kernel/rotary_partners.h"
#include "op_kernel/rotary_tiles.h"

namespace ascend_kernels {

template <typename T, typename Table>
class Rotary {
 public:
  __aicore__ inline Rotary(AscendC::TPipe& pipe, const RotaryAddresses& addresses,
                           const RotaryTiling& tiling)
      : tiling_(tiling),
        ub_(pipe, tiling.ub.total),
        tiles_(tiling, 1),
        partners_(ub_, tiling),
        out_(GlobalAt<T>(addresses.operands[kRotaryOut])),
        x_(GlobalAt<T>(addresses.operands[kRotaryX], tiling.bypass_l2 != 0)),
        cos_(GlobalAt<Table>(addresses.operands[kRotaryCos])),
        sin_(GlobalAt<Table>(addresses.operands[kRotarySin])) {}

  __aicore__ inline int64_t Steps() const { return tiles_.Steps(); }

  __aicore__ inline void Load(int64_t step, uint32_t slot) {
    RotaryTile& tile = in_flight_[slot];
    tiles_.Find(tile, step);
    if (NeedsTables(step, tile)) {
      tiles_.CopyTable<Direction::kLoad>(Slot<Table>(kRotaryCos, slot), cos_, kRotaryCos, tile);
      tiles_.CopyTable<Direction::kLoad>(Slot<Table>(kRotarySin, slot), sin_, kRotarySin, tile);
    }
    tiles_.CopyTile<Direction::kLoad>(Slot<T>(kRotaryX, slot), x_, kRotaryX, tile);
  }

  __aicore__ inline void Prepare() {
    if (Rotates()) partners_.Prepare();
  }

  __aicore__ inline void Compute(int64_t step, uint32_t slot) {
    const RotaryTile& tile = in_flight_[slot];
    const Local<T> in = Slot<T>(kRotaryX, slot);
    const Local<T> out = Slot<T>(kRotaryOut, slot);
    if (NeedsTables(step, tile)) PrepareTables(slot, tile.positions);
    if (Rotates()) Rotate(out, in, tile.rows);
    if (tiling_.table_cols < tiling_.cols) PassThrough(out, in, tile.rows);
  }

  __aicore__ inline void Store(int64_t /*step*/, uint32_t slot) {
    tiles_.CopyTile<Direction::kStore>(Slot<T>(kRotaryOut, slot), out_, kRotaryOut,
                                       in_flight_[slot]);
  }

 private:
  template <typename U>
  __aicore__ inline Local<U> Slot(uint32_t operand, uint32_t slot) {
    return ub_.At<U>(tiling_.ub.slots[operand][slot]);
  }

  __aicore__ inline bool Rotates() const { return tiling_.table_cols > 0; }

  __aicore__ inline bool NeedsTables(int64_t step, const RotaryTile& tile) const {
    return Rotates() && (step == 0 || tile.step_in_table == 0);
  }

  __aicore__ inline void PrepareTables(uint32_t slot, uint32_t positions) {
    const uint32_t count = positions * tiling_.row_pitch;
    const Local<float> first = ub_.At<float>(tiling_.ub.x);
    const Local<float> second = ub_.At<float>(tiling_.ub.swapped);
    const Local<float> cos = Widen(second, Slot<Table>(kRotaryCos, slot), count);
    Local<float> sin = Widen(first, Slot<Table>(kRotarySin, slot), count);
    VectorBarrier();
    CopyToEveryHead(ub_.At<float>(tiling_.ub.cos), cos, positions);
    if (tiling_.transpose != 0) {
      partners_.SwapFloats(second, sin, positions);
      sin = second;
    }
    partners_.ApplySigns(first, sin, positions);
    CopyToEveryHead(ub_.At<float>(tiling_.ub.sin), first, positions);
  }

  __aicore__ inline void CopyToEveryHead(const Local<float>& dst, const Local<float>& table,
                                         uint32_t positions) {
    const bool heads_inner = tiling_.heads_inner != 0;
    const uint32_t runs = heads_inner ? positions : 1;
    const uint32_t period = tiling_.row_pitch * (heads_inner ? 1 : tiling_.tile_positions);
    const uint32_t total = period * tiling_.tile_heads;
    CopyRuns(dst, total, table, period, runs, period);
    VectorBarrier();
    RepeatPrefix(dst, period, total, runs);
  }

  __aicore__ inline void Rotate(const Local<T>& out, const Local<T>& in, uint32_t rows) {
    const uint32_t count = rows * tiling_.row_pitch;
    const auto lanes = static_cast<int32_t>(count);
    const Local<float> product = ub_.At<float>(tiling_.ub.x);
    const Local<float> swapped = ub_.At<float>(tiling_.ub.swapped);
    const Local<float> x = partners_.WidenAndSwap(product, swapped, in, rows);
    AscendC::Mul(product, x, ub_.At<float>(tiling_.ub.cos), lanes);
    AscendC::Mul(swapped, swapped, ub_.At<float>(tiling_.ub.sin), lanes);
    VectorBarrier();
    AscendC::Add(ResultFor(out, product), product, swapped, lanes);
    VectorBarrier();
    Narrow(out, product, count);
    VectorBarrier();
  }

  // Copies the channels beyond the tables bit for bit, over whatever Rotate left there.
  __aicore__ inline void PassThrough(const Local<T>& out, const Local<T>& in, uint32_t rows) {
    const uint32_t pitch = tiling_.row_pitch;
    const uint32_t whole = PadToBlock<T>(tiling_.table_cols);
    if (whole < pitch) CopyRuns(out[whole], pitch, in[whole], pitch, rows, pitch - whole);
#if !ASCEND_IS_310P
    if (whole > tiling_.table_cols) {
      const uint32_t block = whole - kBlockElements<T>;
      const uint64_t in_block = (uint64_t{1} << kBlockElements<T>)-1;
      uint64_t mask[2] = {in_block << (tiling_.table_cols - block) & in_block, 0};
      const auto stride = static_cast<uint16_t>(pitch / kBlockElements<T>);
      for (uint32_t row = 0; row < rows; row += kMaxRepeats) {
        const uint32_t start = row * pitch + block;
        AscendC::Copy(out[start], in[start], mask,
                      static_cast<uint8_t>(Smaller(rows - row, kMaxRepeats)),
                      AscendC::CopyRepeatParams(1, 1, stride, stride));
      }
      AscendC::ResetMask();
    }
#endif
    VectorBarrier();
  }

  const RotaryTiling& tiling_;
  Ub ub_;
  RotaryTiles tiles_;
  RotaryPartners partners_;
  Global<T> out_, x_;
  Global<Table> cos_, sin_;
  RotaryTile in_flight_[kSlots];
};

template <DType kType, DType kTableType>
__aicore__ inline void RunRotary(const RotaryAddresses& addresses, const RotaryTiling& tiling) {
  RunKernel<Rotary<Element<kType>, Element<kTableType>>>(addresses, tiling);
}

}  // namespace ascend_kernels
