// LayerNorm with modulation, and its gradients, as row programs (rows/program.h).
//
// The normalised row is multiplied and added to once or twice. The first pair is the weight and the
// bias, or else 1 + scale and the shift. A call that has all four has a second pair.
#pragma once

#include "op_kernel/rows/program.h"

namespace ascend_kernels {

template <bool kTwoPairs>
struct LayerNorm {
  enum Elements : uint32_t { kX, kY };
  enum Columns : uint32_t { kFactor, kAddend, kSecondFactor, kSecondAddend };
  enum Values : uint32_t { kMean, kRstd, kSum, kDeviations, kSquares, kValues };
  enum Options : uint32_t { kEps };
  static constexpr uint32_t kVariant = kTwoPairs;

  static constexpr rows::Declaration Declare() {
    using namespace rows;
    Declaration d;
    d.elements[kX] = ElementInput(kStages | kMap);
    d.elements[kY] = ElementOutput(kX);
    d.columns[kFactor] = ColumnInput(kMap, 1.0f);
    d.columns[kAddend] = ColumnInput(kMap, -0.0f);
    if (kTwoPairs) {
      d.columns[kSecondFactor] = d.columns[kFactor];
      d.columns[kSecondAddend] = d.columns[kAddend];
    }
    d.values[kMean] = RowOutput(kStage1 | kMap);
    d.values[kRstd] = RowOutput(kMap);
    d.values[kSum] = SumIn(kStage0);
    d.values[kDeviations] = d.values[kSquares] = SumIn(kStage1);
    d.value_count = kValues;
    d.widest_part = kTwoPairs ? 4096 : 6144;
    d.of_stages.temps = 1;
    d.of_stages.passes = 6;
    d.of_map.passes = kTwoPairs ? 6 : 4;
    return d;
  }

  // The squares are taken about the mean. A mean square less the squared mean would cancel. The
  // deviations sum to the first mean's rounding error, which would swamp a nearly constant row.
  template <uint32_t kStage, typename Operands>
  static ASCEND_FORMULA void Stage(Operands& p, lanes::Extent& n) {
    if constexpr (kStage == rows::kStage0) {
      rows::Accumulate<kSum>(p, p.elements[kX], n);
    } else {
      lanes::Floats& term = p.temps[0];
      lanes::Sub(term, p.elements[kX], p.values[kMean], n);
      rows::Accumulate<kDeviations>(p, term, n);
      rows::AccumulateProduct<kSquares>(p, term, term, term, n);
    }
  }

  template <typename Row>
  static ASCEND_FORMULA void Between(Row& r, lanes::Extent& n) {
    lanes::Fill(r.values[kMean], r.count, n);
    lanes::Div(r.values[kMean], r.values[kSum], r.values[kMean], n);
  }

  // From the row's mean, each of a part's deviations is larger by the same `step`.
  template <uint32_t kStage, typename Operands>
  static ASCEND_FORMULA void Merge(Operands& p, lanes::Extent& n) {
    if constexpr (kStage == rows::kStage0) {
      rows::Accumulate<kSum>(p, p.parts[kSum], n);
    } else {
      lanes::Floats &step = p.parts[kSum], &deviations = p.temps[0], &growth = p.parts[kDeviations];
      lanes::Div(step, step, p.counts, n);
      lanes::Sub(step, step, p.values[kMean], n);
      lanes::Mul(deviations, step, p.counts, n);
      lanes::Add(deviations, deviations, p.parts[kDeviations], n);
      rows::Accumulate<kDeviations>(p, deviations, n);
      lanes::Add(growth, p.parts[kDeviations], deviations, n);
      lanes::Mul(growth, growth, step, n);
      lanes::Add(growth, growth, p.parts[kSquares], n);
      rows::Accumulate<kSquares>(p, growth, n);
    }
  }

  template <typename Row>
  static ASCEND_FORMULA void Conclude(Row& r, lanes::Extent& n) {
    lanes::Floats &variance = r.values[kSquares], &error = r.values[kDeviations];
    lanes::Together(n);
    lanes::Muls(variance, variance, r.inverse_count, n);
    lanes::Muls(error, error, r.inverse_count, n);
    lanes::Add(r.values[kMean], r.values[kMean], error, n);
    lanes::Mul(error, error, error, n);
    lanes::Sub(variance, variance, error, n);
    lanes::Maxs(variance, variance, 0.0f, n);
    lanes::Adds(variance, variance, r.options[kEps], n);
    lanes::Sqrt(variance, variance, n);
    lanes::Reciprocal(r.values[kRstd], variance, n);
  }

  template <typename Operands>
  static ASCEND_FORMULA void Map(Operands& p, lanes::Extent& n) {
    lanes::Floats& y = p.elements[kY];
    lanes::Sub(y, p.elements[kX], p.values[kMean], n);
    lanes::Mul(y, y, p.values[kRstd], n);
    lanes::Mul(y, y, p.columns[kFactor], n);
    lanes::Add(y, y, p.columns[kAddend], n);
    if constexpr (kTwoPairs) {
      lanes::Mul(y, y, p.columns[kSecondFactor], n);
      lanes::Add(y, y, p.columns[kSecondAddend], n);
    }
  }
};

// With u the normalised row and g its gradient: dx = rstd * (g - mean(g) - u * mean(g * u)).
template <bool kTwoPairs>
struct LayerNormGrad {
  enum Elements : uint32_t { kGrad, kX, kDx };
  enum Columns : uint32_t {
    kFactor,
    kDfactor,
    kDaddend,
    kAddend,
    kSecondFactor,
    kSecondDfactor,
    kSecondDaddend
  };
  enum Values : uint32_t { kMean, kRstd, kSum, kProducts, kLevel, kSlope, kValues };
  static constexpr uint32_t kVariant = kTwoPairs;

  static constexpr rows::Declaration Declare() {
    using namespace rows;
    Declaration d;
    d.elements[kGrad] = d.elements[kX] = ElementInput(kStage0 | kMap);
    d.elements[kDx] = ElementOutput(kGrad);
    d.columns[kFactor] = ColumnInput(kStage0 | kMap, 1.0f);
    d.columns[kDfactor] = d.columns[kDaddend] = ColumnSum(kStage0);
    if (kTwoPairs) {
      d.columns[kAddend] = ColumnInput(kStage0, 0.0f);
      d.columns[kSecondFactor] = d.columns[kFactor];
      d.columns[kSecondDfactor] = d.columns[kSecondDaddend] = ColumnSum(kStage0);
    }
    d.values[kMean] = d.values[kRstd] = RowInput(kStage0 | kMap);
    d.values[kSum] = d.values[kProducts] = SumIn(kStage0);
    d.values[kLevel] = d.values[kSlope] = Computed(kMap);
    d.value_count = kValues;
    d.of_stages.temps = kTwoPairs ? 2 : 1;
    d.of_stages.passes = kTwoPairs ? 15 : 9;
    d.of_map.passes = kTwoPairs ? 6 : 5;
    d.repeated_passes = 3;
    return d;
  }

  // x becomes u.
  template <typename Operands>
  static ASCEND_FORMULA void Normalise(Operands& p, lanes::Extent& n) {
    lanes::Floats& x = p.elements[kX];
    lanes::Sub(x, x, p.values[kMean], n);
    lanes::Mul(x, x, p.values[kRstd], n);
  }

  template <uint32_t kStage, typename Operands>
  static ASCEND_FORMULA void Stage(Operands& p, lanes::Extent& n) {
    lanes::Floats &unit = p.elements[kX], &incoming = p.elements[kGrad], &term = p.temps[0];
    lanes::Floats& grad = kTwoPairs ? p.temps[1] : incoming;  // Of the first pair's result.
    Normalise(p, n);
    if constexpr (kTwoPairs) {
      if (p.sums_columns) {
        lanes::Together(n);
        rows::AddDown<kSecondDaddend>(p, incoming, n);
        lanes::Mul(term, unit, p.columns[kFactor], n);
        lanes::Add(term, term, p.columns[kAddend], n);
        lanes::Mul(term, term, incoming, n);
        lanes::Together(n);
        rows::AddDown<kSecondDfactor>(p, term, n);
      }
      lanes::Mul(grad, incoming, p.columns[kSecondFactor], n);
    }
    lanes::Mul(term, unit, grad, n);
    if (p.sums_columns) {
      lanes::Together(n);
      rows::AddDown<kDfactor>(p, term, n);
      rows::AddDown<kDaddend>(p, grad, n);
    }
    rows::AccumulateProduct<kProducts>(p, term, p.columns[kFactor], term, n);
    rows::AccumulateProduct<kSum>(p, grad, p.columns[kFactor], term, n);
  }

  template <typename Row>
  static ASCEND_FORMULA void Conclude(Row& r, lanes::Extent& n) {
    lanes::Together(n);
    lanes::Muls(r.values[kLevel], r.values[kSum], r.inverse_count, n);
    lanes::Muls(r.values[kSlope], r.values[kProducts], r.inverse_count, n);
  }

  template <typename Operands>
  static ASCEND_FORMULA void Map(Operands& p, lanes::Extent& n) {
    lanes::Floats &dx = p.elements[kDx], &grad = p.elements[kGrad], &unit = p.elements[kX];
    if (!p.is_kept) Normalise(p, n);
    if constexpr (kTwoPairs) lanes::Mul(grad, grad, p.columns[kSecondFactor], n);
    lanes::Together(n);
    lanes::Mul(dx, grad, p.columns[kFactor], n);
    lanes::Mul(unit, unit, p.values[kSlope], n);
    lanes::Sub(dx, dx, unit, n);
    lanes::Sub(dx, dx, p.values[kLevel], n);
    lanes::Mul(dx, dx, p.values[kRstd], n);
  }
};

}  // namespace ascend_kernels
