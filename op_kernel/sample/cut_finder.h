// Finds a row's cut. `Passes` does the vector work on the row:
//
//   length(), capacity()        of the row; of the groups and the shortlist
//   Scan()                      fills the groups; the first largest Token, not finite if any is NaN
//   SetScale(scale)             for weights; Weight(logit) is one of them
//   Total(pool, measure, from)  over the logits from `from` up
//   SpanWithin(pool, span)      the least logit from span.low up, and the largest up to span.high
//   Shortlist(span)             lists the row's logits within it; false if they do not fit
//   Equals(pool, logit, skip)   counts that logit, stopping at the one after the first `skip`
//   Log(x)
#pragma once

#include "op_kernel/sample/bracket.h"
#include "op_kernel/sample/cut.h"

namespace ascend_kernels::sampling {

template <typename Passes>
class CutFinder {
 public:
  ASCEND_PORTABLE explicit CutFinder(Passes& passes) : passes_(passes) {}

  ASCEND_PORTABLE Cut Find(const Filters& filters, bool with_mass) {
    cut_ = {-kLargest, 0, {0.0f, 1.0f, 1.0f, 1.0f}, {0.0f, kNoToken}, 0.0f, Cut::kNone};
    if (!Within(filters.temperature, 0.0f, kLargest) || !Within(filters.top_p, 0.0f, 1.0f) ||
        !Within(filters.min_p, 0.0f, 1.0f)) {
      return cut_;
    }
    const bool greedy = RankOf(filters.temperature) == 0;
    const bool by_count = filters.top_k > 0 && filters.top_k < passes_.length();
    const bool by_weight = filters.top_p < 1.0f;
    const Token best = passes_.Scan();
    if (!Within(best.logit, -kLargest, kLargest)) return cut_;
    cut_.leader = best;
    // A vector maximum may prefer +0 to an earlier -0.
    if (RankOf(best.logit) == 0) cut_.leader.index = passes_.Equals(Pool::kRow, 0.0f, 0).index;
    cut_.scale = ScaleFor(best.logit, filters.temperature);
    if (greedy) return cut_;

    passes_.SetScale(cut_.scale);
    const int32_t top_k = by_count ? static_cast<int32_t>(filters.top_k) : kMostTokens;
    if (by_count || by_weight) ListTheTop(top_k);
    if (by_count) {
      cut_.floor = Reach({Measure::kCount, static_cast<float>(top_k)}, cut_.floor,
                         static_cast<float>(passes_.length()))
                       .low;
    }
    if (by_weight) CutByWeight(filters.top_p);
    if (RankOf(filters.min_p) > 0) CutByRatio(filters.min_p);
    if (with_mass) cut_.log_mass = passes_.Log(cut_.first_equal > 0 ? mass_ : MassFromFloor());
    cut_.rest = IsListed(cut_.floor) ? Cut::kListed : Cut::kInRow;
    return cut_;
  }

 private:
  ASCEND_PORTABLE bool IsListed(float from) const { return !Below(from, listed_from_); }

  ASCEND_PORTABLE float MassFromFloor() {
    return passes_.Total(IsListed(cut_.floor) ? Pool::kShortlist : Pool::kRow, Measure::kWeight,
                         cut_.floor);
  }

  // Lists about so many of the largest logits, or as many as fit. The n-th largest of the groups'
  // maxima is a little below the row's own n-th largest.
  ASCEND_PORTABLE void ListTheTop(int32_t tokens) {
    const int32_t most = passes_.capacity() / 2;
    const auto wanted = static_cast<float>(tokens < most ? tokens : most);
    const float largest = cut_.scale.largest;
    Bracket bracket{-kLargest, largest, 0.0f, 0.0f};
    if (passes_.length() > passes_.capacity()) {
      bracket.from_low = passes_.Total(Pool::kGroups, Measure::kCount, bracket.low);
    }
    if (bracket.from_low > wanted) {
      Narrow(passes_, Pool::kGroups, {Measure::kCount, wanted}, 0.0f, 16.0f + 0.125f * wanted,
             bracket);
      if (tokens <= most) cut_.floor = bracket.low;
    }
    // If the least of them has too many equals, those above it may still fit.
    for (int32_t step = 0; step < (IsOpen(bracket) ? 1 : 2) && listed_from_ == kInfinity; ++step) {
      const float from = AtRank(RankOf(bracket.low) + step);
      if (!Below(largest, from) && passes_.Shortlist({from, largest})) listed_from_ = from;
    }
  }

  // The largest logit from which the total reaches the goal; `total` is that from `low`.
  ASCEND_PORTABLE Bracket Reach(const Goal& goal, float low, float total) {
    Bracket bracket{low, cut_.scale.largest, total, 0.0f};
    pool_ = IsListed(low) ? Pool::kShortlist : Pool::kRow;
    if (pool_ == Pool::kRow && listed_from_ != kInfinity) {
      const float listed = passes_.Total(Pool::kShortlist, goal.measure, listed_from_);
      if (listed >= goal.target) {
        bracket = {listed_from_, bracket.high, listed, 0.0f};
        pool_ = Pool::kShortlist;
      } else {
        bracket = {low, AtRank(RankOf(listed_from_) - 1), total, listed};
      }
    }
    if (pool_ == Pool::kRow) {
      Narrow(passes_, pool_, goal, 0.0f, 0.75f * static_cast<float>(passes_.capacity()), bracket);
      if (!IsOpen(bracket)) return bracket;
      if (passes_.Shortlist({bracket.low, bracket.high})) pool_ = Pool::kShortlist;
      const bool lists_the_top = pool_ == Pool::kShortlist && bracket.above == 0.0f;
      listed_from_ = lists_the_top ? bracket.low : kInfinity;
    }
    Narrow(passes_, pool_, goal, pool_ == Pool::kRow ? 0.0f : bracket.above, 0.0f, bracket);
    return bracket;
  }

  ASCEND_PORTABLE void CutByWeight(float top_p) {
    const float total = MassFromFloor(), target = top_p * total;
    // Even a whole row of tokens below this would weigh less than what is to be dropped.
    const float share =
        Higher(0.5f * (total - target) / static_cast<float>(passes_.length()), 0x1p-60f);
    const float negligible = LogitAt(cut_.scale, passes_.Log(share));
    const Bracket last = Reach({Measure::kWeight, target}, Higher(cut_.floor, negligible), total);
    cut_.floor = last.low;
    const int32_t equals = passes_.Equals(pool_, last.low, kMostTokens).count;
    if (equals < 2) return;
    const float each = passes_.Weight(last.low), needed = (target - last.above) / each;
    if (!Within(needed, 0.0f, static_cast<float>(equals - 1))) return;
    auto kept = static_cast<int32_t>(needed);
    if (kept == 0 || static_cast<float>(kept) < needed) ++kept;
    cut_.first_equal = passes_.Equals(pool_, last.low, equals - kept).index;
    mass_ = last.above + static_cast<float>(kept) * each;
    if (!Below(last.low, cut_.scale.largest)) cut_.leader.index = cut_.first_equal;
  }

  ASCEND_PORTABLE void CutByRatio(float min_p) {
    const float least = Lower(passes_.Log(min_p), 0.0f), drop = cut_.scale.temperature * least;
    float floor = LogitAt(cut_.scale, least);
    // Beside a large logit, the sum's rounding is a large part of the drop.
    if (Distance(cut_.scale, floor) < drop) floor = AtRank(RankOf(floor) + 1);
    if (!Below(cut_.floor, floor)) return;
    cut_.floor = floor;
    cut_.first_equal = 0;
  }

  Passes& passes_;
  Cut cut_{};
  float listed_from_ = kInfinity;  // The shortlist holds every logit from this up.
  Pool pool_ = Pool::kRow;         // Holds every logit equal to the last one reached.
  float mass_ = 0.0f;              // Of the kept tokens, where the cut parts equal ones.
};

}  // namespace ascend_kernels::sampling
