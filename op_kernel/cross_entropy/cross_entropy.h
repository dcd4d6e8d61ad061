// A token's log-probability and its gradient, as row programs (rows/program.h).
//
// A logit's score z is the logit times a factor. Under a cap it is height * tanh(that / 2) instead.
// With `peak` the largest score, d = z - peak and e = exp(d), a probability is e / total.
#pragma once

#include "op_kernel/rows/program.h"

namespace ascend_kernels {

// Bits of a variant. kRanks gives the squared probabilities and the first largest token, and only
// it allows a negative factor. It comes with the two before it.
constexpr uint32_t kCapped = 1, kWithEntropy = 2, kWithMean = 4, kRanks = 8;

struct Scores {
  // kCapFactor is -2 * height. kMeanWeight is a column's share of the mean, or of its gradient.
  enum Options : uint32_t { kFactor, kCapFactor, kSlope, kMeanWeight };
  // exp is 0 from here down, so a masked token's e * d is 0, and not 0 * -inf.
  static constexpr float kLowest = -200.0f;

  // x becomes 1 / (exp(x) + 1), which is (1 - tanh(x / 2)) / 2.
  static ASCEND_FORMULA void StartCap(lanes::Floats& x, lanes::Extent& n) {
    lanes::Exp(x, x, n);
    lanes::Adds(x, x, 1.0f, n);
    lanes::Reciprocal(x, x, n);
  }

  static ASCEND_FORMULA void FinishCap(lanes::Floats& x, float factor, lanes::Extent& n) {
    lanes::Adds(x, x, -0.5f, n);
    lanes::Muls(x, x, factor, n);
  }
};

template <uint32_t kBits>
struct TokenScores : Scores {
  enum Elements : uint32_t { kLogits };
  enum Values : uint32_t {
    kLogprob,
    kPeak,
    kTotal,
    kEntropy,
    kMeanLogprob,
    kSquaredProbabilities,
    kIsFirstLargest,
    kPicked,
    kLargest,
    kLargestBefore,
    kSum,
    kWeighted,
    kMeanScore,
    kSquares,
    kLogTotal,
    kValues
  };
  static constexpr uint32_t kVariant = kBits;
  static constexpr bool kCaps = (kBits & kCapped) != 0, kHasEntropy = (kBits & kWithEntropy) != 0;
  static constexpr bool kHasMean = (kBits & kWithMean) != 0, kHasRanks = (kBits & kRanks) != 0;

  static constexpr rows::Declaration Declare() {
    using namespace rows;
    Declaration d;
    d.elements[kLogits] = ElementInput(kStages);
    d.values[kLogprob] = d.values[kTotal] = RowOutput();
    d.values[kPeak] = RowOutput(kStage1);
    d.values[kPicked] = AtIndex(kLogits);
    d.values[kLargest] = MaximumIn(kStage0);
    d.values[kSum] = SumIn(kStage1);
    if (kHasEntropy) d.values[kEntropy] = RowOutput(), d.values[kWeighted] = SumIn(kStage1);
    if (kHasMean) d.values[kMeanLogprob] = RowOutput(), d.values[kMeanScore] = SumIn(kStage1);
    if (kHasRanks) {
      d.values[kSquaredProbabilities] = d.values[kIsFirstLargest] = RowOutput();
      d.values[kLargestBefore] = MaximumIn(kStage0);
      d.values[kSquares] = SumIn(kStage1);
    }
    d.value_count = kValues;
    d.has_index = true;
    d.widest_part = 12288;  // In every variant, so that they give the same log-probabilities.
    d.of_stages.temps = kHasEntropy || kHasMean;
    d.of_stages.passes = 6 + 9 * kCaps + 3 * kHasEntropy + 2 * kHasMean + 5 * kHasRanks;
    return d;
  }

  static ASCEND_FORMULA void Cap(lanes::Floats& x, float factor, lanes::Extent& n) {
    if constexpr (kCaps) StartCap(x, n), FinishCap(x, factor, n);
  }

  // Stage 0 compares the logits themselves, so only its result needs scoring. For this program the
  // slope is the factor's sign. A peak is finite, so that a part of masked tokens sums to 0.
  template <typename Row>
  static ASCEND_FORMULA void PeakOf(Row& r, lanes::Floats& peak, lanes::Floats& largest,
                                    lanes::Extent& n) {
    // Only the ranks need `largest` again.
    lanes::Floats& score = kHasRanks ? peak : largest;
    if constexpr (kHasRanks) lanes::Muls(score, largest, r.options[kSlope], n);
    lanes::Scale(score, r.options[kFactor], n);
    Cap(score, r.options[kCapFactor], n);
    lanes::Maxs(peak, score, -float{kLargestFloat}, n);
  }

  template <uint32_t kStage, typename Operands>
  static ASCEND_FORMULA void Stage(Operands& p, lanes::Extent& n) {
    lanes::Floats &x = p.elements[kLogits], &spare = p.temps[0];
    if constexpr (kStage == rows::kStage0 && kHasRanks) {
      lanes::Muls(spare, x, p.options[kSlope], n);
      rows::Accumulate<kLargest>(p, spare, n);
      rows::FillFromIndex(p, spare, -float{kInfinity}, n);
      rows::Accumulate<kLargestBefore>(p, spare, n);
    } else if constexpr (kStage == rows::kStage0) {
      rows::Accumulate<kLargest>(p, x, n);
    } else {
      lanes::Scale(x, p.options[kFactor], n);
      Cap(x, p.options[kCapFactor], n);
      if constexpr (kHasMean) {
        lanes::Muls(spare, x, p.options[kMeanWeight], n);
        rows::Accumulate<kMeanScore>(p, spare, n);
      }
      lanes::Sub(x, x, p.values[kPeak], n);
      lanes::Floats& e = kHasEntropy ? spare : x;
      if constexpr (kHasEntropy) lanes::Maxs(x, x, float{kLowest}, n);
      ExpOfNonPositive(e, x, n);
      if constexpr (kHasEntropy) {
        lanes::Mul(x, x, e, n);
        lanes::Together(n);
        rows::Accumulate<kWeighted>(p, x, n);
      }
      rows::Accumulate<kSum>(p, e, n);
      if constexpr (kHasRanks) {
        lanes::Mul(e, e, e, n);
        rows::Accumulate<kSquares>(p, e, n);
      }
    }
  }

  template <typename Row>
  static ASCEND_FORMULA void Between(Row& r, lanes::Extent& n) {
    PeakOf(r, r.values[kPeak], r.values[kLargest], n);
  }

  // A part's d were measured from its own peak. From the row's, each is lower by the same `drop`.
  template <uint32_t kStage, typename Operands>
  static ASCEND_FORMULA void Merge(Operands& p, lanes::Extent& n) {
    if constexpr (kStage == rows::kStage0) {
      rows::Accumulate<kLargest>(p, p.parts[kLargest], n);
      if constexpr (kHasRanks) rows::Accumulate<kLargestBefore>(p, p.parts[kLargestBefore], n);
    } else {
      lanes::Floats &drop = p.parts[kLargest], &weight = drop, &sum = p.parts[kSum];
      PeakOf(p, drop, drop, n);
      lanes::Sub(drop, drop, p.values[kPeak], n);
      if constexpr (kHasEntropy) {
        lanes::Maxs(drop, drop, float{kLowest}, n);
        lanes::Mul(p.temps[0], drop, sum, n);
        lanes::Add(p.parts[kWeighted], p.parts[kWeighted], p.temps[0], n);
      }
      lanes::Exp(weight, drop, n);
      lanes::Mul(sum, sum, weight, n);
      rows::Accumulate<kSum>(p, sum, n);
      if constexpr (kHasEntropy) {
        lanes::Mul(p.parts[kWeighted], p.parts[kWeighted], weight, n);
        rows::Accumulate<kWeighted>(p, p.parts[kWeighted], n);
      }
      if constexpr (kHasMean) rows::Accumulate<kMeanScore>(p, p.parts[kMeanScore], n);
      if constexpr (kHasRanks) {
        lanes::Mul(weight, weight, weight, n);
        lanes::Mul(weight, weight, p.parts[kSquares], n);
        rows::Accumulate<kSquares>(p, weight, n);
      }
    }
  }

  template <typename Row>
  static ASCEND_FORMULA void Conclude(Row& r, lanes::Extent& n) {
    auto& v = r.values;
    lanes::Muls(v[kTotal], v[kSum], 1.0f, n);
    lanes::Ln(v[kLogTotal], v[kSum], n);
    lanes::Muls(v[kLogprob], v[kPicked], r.options[kFactor], n);
    Cap(v[kLogprob], r.options[kCapFactor], n);
    lanes::Sub(v[kLogprob], v[kLogprob], v[kPeak], n);
    lanes::Sub(v[kLogprob], v[kLogprob], v[kLogTotal], n);
    if constexpr (kHasEntropy) {
      lanes::Div(v[kWeighted], v[kWeighted], v[kSum], n);
      lanes::Sub(v[kEntropy], v[kLogTotal], v[kWeighted], n);
    }
    if constexpr (kHasMean) {
      lanes::Sub(v[kMeanScore], v[kMeanScore], v[kPeak], n);
      lanes::Sub(v[kMeanLogprob], v[kMeanScore], v[kLogTotal], n);
    }
    if constexpr (kHasRanks) {
      lanes::Div(v[kSquares], v[kSquares], v[kSum], n);
      lanes::Div(v[kSquaredProbabilities], v[kSquares], v[kSum], n);
      // The flag is 1 where all before the token are smaller, unless the token is smaller too.
      lanes::Floats &flag = v[kIsFirstLargest], &ones = v[kSum], &unless = v[kSquares];
      lanes::Fill(ones, 1.0f, n);
      lanes::Muls(v[kPicked], v[kPicked], r.options[kSlope], n);
      lanes::Sub(v[kPicked], v[kLargest], v[kPicked], n);
      lanes::Sub(v[kLargest], v[kLargest], v[kLargestBefore], n);
      lanes::ZeroWhereNotPositive(flag, ones, v[kLargest], v[kLogTotal], n);
      lanes::ZeroWhereNotPositive(unless, flag, v[kPicked], v[kLogTotal], n);
      lanes::Sub(flag, flag, unless, n);
    }
  }
};

// For gradients g, h and m of the log-probability, the entropy H and the mean log-probability, a
// score's is g at the token, plus m / vocabulary, less p * (g + m + h * (H + log p)). The slope
// takes that to the logit. kWithEntropy brings both h and m.
template <uint32_t kBits>
struct TokenScoresGrad : Scores {
  enum Elements : uint32_t { kLogits, kDlogits };
  enum Values : uint32_t {
    kPeak,
    kTotal,
    kGrad,
    kEntropy,
    kEntropyGrad,
    kMeanGrad,
    kAtToken,
    kEverywhere,
    kTimesE,
    kTimesEAndD,
    kSpare,
    kValues
  };
  static constexpr uint32_t kVariant = kBits;
  static constexpr bool kCaps = (kBits & kCapped) != 0, kHasMore = (kBits & kWithEntropy) != 0;

  static constexpr rows::Declaration Declare() {
    using namespace rows;
    Declaration d;
    d.elements[kLogits] = ElementInput(kMap);
    d.elements[kDlogits] = ElementOutput(kLogits);
    d.values[kPeak] = RowInput(kMap);
    d.values[kTotal] = d.values[kGrad] = RowInput();
    d.values[kAtToken] = d.values[kTimesE] = Computed(kMap);
    if (kHasMore) {
      d.values[kEntropy] = d.values[kEntropyGrad] = d.values[kMeanGrad] = RowInput();
      d.values[kEverywhere] = d.values[kTimesEAndD] = Computed(kMap);
    }
    d.value_count = kValues;
    d.has_index = true;
    d.of_map.temps = kHasMore + kCaps;
    d.of_map.passes = 5 + 13 * kCaps + 5 * kHasMore;
    return d;
  }

  template <typename Row>
  static ASCEND_FORMULA void Conclude(Row& r, lanes::Extent& n) {
    auto& v = r.values;
    const float slope = r.options[kSlope];
    lanes::Floats& minus_inverse = v[kSpare];
    lanes::Muls(v[kAtToken], v[kGrad], slope, n);
    lanes::Reciprocal(minus_inverse, v[kTotal], n);
    lanes::Muls(minus_inverse, minus_inverse, -1.0f, n);
    if constexpr (kHasMore) {
      lanes::Muls(v[kEverywhere], v[kMeanGrad], r.options[kMeanWeight], n);
      lanes::Muls(v[kTimesEAndD], v[kEntropyGrad], slope, n);
      lanes::Ln(v[kTimesE], v[kTotal], n);
      lanes::Sub(v[kTimesE], v[kEntropy], v[kTimesE], n);
      lanes::Mul(v[kTimesE], v[kTimesE], v[kTimesEAndD], n);
      lanes::Axpy(v[kTimesE], v[kMeanGrad], slope, n);
      lanes::Add(v[kTimesE], v[kTimesE], v[kAtToken], n);
      lanes::Mul(v[kTimesE], v[kTimesE], minus_inverse, n);
      lanes::Mul(v[kTimesEAndD], v[kTimesEAndD], minus_inverse, n);
    } else {
      lanes::Mul(v[kTimesE], v[kAtToken], minus_inverse, n);
    }
  }

  template <typename Operands>
  static ASCEND_FORMULA void Map(Operands& p, lanes::Extent& n) {
    lanes::Floats &x = p.elements[kLogits], &dx = p.elements[kDlogits];
    lanes::Floats &weight = p.temps[0], &cap_slope = p.temps[kHasMore];
    lanes::Scale(x, p.options[kFactor], n);
    if constexpr (kCaps) {
      // With r from StartCap, 1 - tanh^2 is 4 * r * (1 - r).
      StartCap(x, n);
      lanes::Muls(cap_slope, x, -4.0f, n);
      lanes::Adds(cap_slope, cap_slope, 4.0f, n);
      lanes::Mul(cap_slope, cap_slope, x, n);
      FinishCap(x, p.options[kCapFactor], n);
    }
    lanes::Sub(x, x, p.values[kPeak], n);
    if constexpr (kHasMore) {
      lanes::Maxs(weight, x, float{kLowest}, n);
      lanes::Mul(weight, weight, p.values[kTimesEAndD], n);
      lanes::Add(weight, weight, p.values[kTimesE], n);
      ExpToSubnormals(x, x, n);
      lanes::Mul(dx, x, weight, n);
      lanes::Add(dx, dx, p.values[kEverywhere], n);
    } else {
      ExpToSubnormals(x, x, n);
      lanes::Mul(dx, x, p.values[kTimesE], n);
    }
    rows::AddAtIndex<kAtToken>(p, dx, n);
    if constexpr (kCaps) lanes::Mul(dx, dx, cap_slope, n);
  }
};

}  // namespace ascend_kernels
