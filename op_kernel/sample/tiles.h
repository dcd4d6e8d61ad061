// Logits a tile at a time, as floats: a stretch of a row, or what is in UB already.
#pragma once

#include "op_kernel/common/row_copy.h"
#include "op_kernel/sample/reducer.h"

namespace ascend_kernels::sampling {

// Two loads can start with no wait between them, so each slot has both flags to itself. They take
// turns, which keeps either from being set again before it has been waited for.
struct TileFlags {
  __aicore__ inline explicit TileFlags(AscendC::TPipe& pipe) : vacated(pipe), loaded(pipe) {}

  __aicore__ inline void Release(AscendC::TPipe& pipe) const {
    vacated.Release(pipe);
    loaded.Release(pipe);
  }

  SlotFlags<AscendC::HardEvent::V_MTE2> vacated;
  SlotFlags<AscendC::HardEvent::MTE2_V> loaded;
};

// Unlike RunPipeline this is pulled, since what the sampler does next depends on each tile.
template <typename T>
class Tiles {
 public:
  __aicore__ inline Tiles(Ub& ub, const TileBuffers& at, const TileFlags& flags,
                          const Global<T>& row)
      : ub_(ub), at_(at), flags_(flags), row_(row) {}

  __aicore__ inline void Open(int32_t begin, int32_t end) {
    next_ = begin;
    end_ = end;
    if (next_ < end_) Load();
  }

  // One tile, already padded with -inf.
  __aicore__ inline void Open(const Floats& logits, uint32_t count) {
    logits_ = logits;
    count_ = WholeRepeats(count);
    held_ = count > 0;
  }

  __aicore__ inline bool Next() {
    if (held_) {
      held_ = false;
      return true;
    }
    if (next_ >= end_) return false;
    const uint32_t slot = slot_, count = Coming();
    first_ = next_;
    next_ += static_cast<int32_t>(count);
    slot_ = 1 - slot;
    if (next_ < end_) Load();
    flags_.loaded.Await(slot);
    logits_ = Widen(ub_.At<float>(at_.widened), ub_.At<T>(at_.slots[slot]), count);
    if constexpr (sizeof(T) < sizeof(float)) VectorBarrier();
    PadToRepeat(logits_, count, -kInfinity);
    count_ = WholeRepeats(count);
    return true;
  }

  // For leaving before Next has returned false.
  __aicore__ inline void Close() {
    if (next_ < end_) flags_.loaded.Await(slot_);
    next_ = end_;
  }

  __aicore__ inline const Floats& logits() const { return logits_; }
  __aicore__ inline uint32_t count() const { return count_; }  // Whole repeats.
  __aicore__ inline int32_t first() const { return first_; }   // Its index in the row.
  __aicore__ inline Floats work() const { return ub_.At<float>(at_.work); }
  __aicore__ inline Local<int16_t> picked() const { return ub_.At<int16_t>(at_.picked); }

 private:
  __aicore__ inline uint32_t Coming() const {
    return Smaller(at_.tile, static_cast<uint32_t>(end_ - next_));
  }

  __aicore__ inline void Load() {
    flags_.vacated.Signal(slot_);
    flags_.vacated.Await(slot_);
    CopyRows<Direction::kLoad>(ub_.At<T>(at_.slots[slot_]), row_[next_], Coming(), Rows{1, 0, 0});
    flags_.loaded.Signal(slot_);
  }

  Ub& ub_;
  const TileBuffers& at_;
  const TileFlags& flags_;
  Global<T> row_;
  Floats logits_;
  uint32_t count_ = 0, slot_ = 0;
  int32_t first_ = 0, next_ = 0, end_ = 0;
  bool held_ = false;
};

}  // namespace ascend_kernels::sampling
