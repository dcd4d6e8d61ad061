// The passes over a row that cut_finder.h asks for.
#pragma once

#include "op_kernel/sample/cut_finder.h"
#include "op_kernel/sample/scratch.h"

namespace ascend_kernels::sampling {

// dst = (logits - largest) / temperature
__aicore__ inline void ScaleLogits(const Floats& dst, const Floats& logits, const Scale& scale,
                                   uint32_t count) {
  const bool zooms = scale.zoom != 1.0f;
  if (zooms) {
    AscendC::Muls(dst, logits, scale.zoom, static_cast<int32_t>(count));
    VectorBarrier();
  }
  AscendC::Adds(dst, zooms ? dst : logits, -scale.largest * scale.zoom,
                static_cast<int32_t>(count));
  VectorBarrier();
  AscendC::Muls(dst, dst, scale.inverse, static_cast<int32_t>(count));
  VectorBarrier();
}

template <typename T>
class Passes {
 public:
  __aicore__ inline Passes(Scratch& scratch, const Global<T>& row, int32_t length)
      : scratch_(scratch),
        tiles_(scratch.ub, scratch.at.cut_tiles, scratch.flags, row),
        groups_(scratch.ub.At<float>(scratch.at.groups)),
        length_(length) {}

  __aicore__ inline int32_t length() const { return length_; }
  __aicore__ inline int32_t capacity() const { return static_cast<int32_t>(scratch_.at.capacity); }
  __aicore__ inline void SetScale(const Scale& scale) { scale_ = scale; }
  __aicore__ inline float Weight(float logit) {
    return scratch_.reducer.Exp(Scaled(scale_, logit));
  }
  __aicore__ inline float Log(float x) { return scratch_.reducer.Log(x); }

  __aicore__ inline Token Scan() {
    Open(Pool::kRow);
    scratch_.NumberPlaces(Smaller(scratch_.at.cut_tiles.tile, WholeRepeats(length_)));
    AscendC::Duplicate(groups_, -kInfinity, capacity());
    VectorBarrier();
    Token best{-kInfinity, kNoToken};
    while (tiles_.Next()) {
      for (uint32_t done = 0; done < tiles_.count(); done += scratch_.at.capacity) {
        AscendC::Max(groups_, groups_, tiles_.logits()[done],
                     static_cast<int32_t>(Smaller(scratch_.at.capacity, tiles_.count() - done)));
        VectorBarrier();
      }
      const float largest = scratch_.reducer.Largest(tiles_.logits(), tiles_.count());
      if (!Below(best.logit, largest) || Below(kInfinity, largest)) continue;
      const uint32_t place = scratch_.reducer.PlaceOfLargest(tiles_.logits());
      best = {largest, tiles_.first() + static_cast<int32_t>(place)};
    }
    // Max keeps a NaN, and Total does not count one.
    const float numbers = Total(Pool::kGroups, Measure::kCount, -kInfinity);
    return numbers < static_cast<float>(capacity()) ? Token{kInfinity, kNoToken} : best;
  }

  __aicore__ inline float Total(Pool pool, Measure measure, float from) {
    const Floats work = tiles_.work();
    float total = 0.0f, lost = 0.0f;  // Kahan's sum.
    for (Open(pool); tiles_.Next();) {
      const uint32_t count = tiles_.count();
      if (measure == Measure::kCount) {
        AscendC::Duplicate(work, 1.0f, static_cast<int32_t>(count));
      } else {
        ScaleLogits(work, tiles_.logits(), scale_, count);
        AscendC::Exp(work, work, static_cast<int32_t>(count));
      }
      scratch_.marks.Where(tiles_.logits(), CMPMODE::GE, from, count);
      scratch_.marks.Choose(work, work, 0.0f);
      const float term = scratch_.reducer.Sum(work, count) + lost, sum = total + term;
      lost = term - (sum - total);
      total = sum;
    }
    return total;
  }

  __aicore__ inline Span SpanWithin(Pool pool, const Span& span) {
    const Floats work = tiles_.work();
    Span data{kInfinity, -kInfinity};
    for (Open(pool); tiles_.Next();) {
      scratch_.marks.Where(tiles_.logits(), CMPMODE::GE, span.low, tiles_.count());
      scratch_.marks.Choose(work, tiles_.logits(), kInfinity);
      data.low = Lower(data.low, scratch_.reducer.Least(work, tiles_.count()));
      scratch_.marks.Where(tiles_.logits(), CMPMODE::LE, span.high, tiles_.count());
      scratch_.marks.Choose(work, tiles_.logits(), -kInfinity);
      data.high = Higher(data.high, scratch_.reducer.Largest(work, tiles_.count()));
    }
    return data;
  }

  __aicore__ inline bool Shortlist(const Span& span) {
    scratch_.list.Clear();
    for (Open(Pool::kRow); tiles_.Next();) {
      scratch_.marks.Where(tiles_.logits(), CMPMODE::GE, span.low, tiles_.count());
      if (Below(span.high, scale_.largest)) {
        scratch_.marks.AndWhere(tiles_.logits(), CMPMODE::LE, span.high);
      }
      if (!scratch_.list.Append(tiles_, scratch_.PickMarked(tiles_))) {
        tiles_.Close();
        return false;
      }
    }
    return true;
  }

  __aicore__ inline Equal Equals(Pool pool, float logit, int32_t skip) {
    int32_t count = 0;
    for (Open(pool); tiles_.Next();) {
      scratch_.marks.Where(tiles_.logits(), CMPMODE::EQ, logit, tiles_.count());
      const auto picked = static_cast<int32_t>(scratch_.PickMarked(tiles_));
      if (count + picked > skip) {
        const int32_t place = ReadBack(tiles_.picked(), static_cast<uint32_t>(skip - count));
        tiles_.Close();
        return {skip, pool == Pool::kRow
                          ? tiles_.first() + place
                          : ReadBack(scratch_.list.indices(), static_cast<uint32_t>(place))};
      }
      count += picked;
    }
    return {count, kNoToken};
  }

 private:
  __aicore__ inline void Open(Pool pool) {
    if (pool == Pool::kRow) {
      tiles_.Open(0, length_);
    } else if (pool == Pool::kGroups) {
      tiles_.Open(groups_, scratch_.at.capacity);
    } else {
      tiles_.Open(scratch_.list.logits(), scratch_.list.count());
    }
  }

  Scratch& scratch_;
  Tiles<T> tiles_;
  Floats groups_;
  int32_t length_;
  Scale scale_{};
};

}  // namespace ascend_kernels::sampling
