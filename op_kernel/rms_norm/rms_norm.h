// RMSNorm and its gradient, as row programs (rows/program.h).
#pragma once

#include "op_kernel/rows/program.h"

namespace ascend_kernels {

// With kAdds it normalises x + residual, and gives that sum too.
template <bool kAdds>
struct RmsNorm {
  enum Elements : uint32_t { kX, kY, kResidual, kSum };
  enum Columns : uint32_t { kWeight };
  enum Values : uint32_t { kRstd, kSquares, kValues };
  enum Options : uint32_t { kEps };
  static constexpr uint32_t kVariant = kAdds, kRow = kAdds ? kSum : kX;

  static constexpr rows::Declaration Declare() {
    using namespace rows;
    Declaration d;
    d.elements[kX] = ElementInput(kAdds ? 0 : kStage0 | kMap);
    d.elements[kY] = ElementOutput(kX);
    if (kAdds) {
      d.elements[kResidual] = ElementInput(0);
      d.elements[kSum] = RoundedSum(kStage0 | kMap, kResidual, kX);
    }
    d.columns[kWeight] = ColumnInput(kMap, 1.0f);
    d.values[kRstd] = RowOutput(kMap);
    d.values[kSquares] = SumIn(kStage0);
    d.value_count = kValues;
    d.replaceable = kRow;
    d.of_stages.temps = 1;
    d.of_stages.passes = kAdds ? 3 : 2;
    d.of_map.passes = 2;
    return d;
  }

  template <uint32_t kStage, typename Operands>
  static ASCEND_FORMULA void Stage(Operands& p, lanes::Extent& n) {
    rows::AccumulateProduct<kSquares>(p, p.elements[kRow], p.elements[kRow], p.temps[0], n);
  }

  template <typename Row>
  static ASCEND_FORMULA void Conclude(Row& r, lanes::Extent& n) {
    lanes::Floats& squares = r.values[kSquares];
    lanes::Muls(squares, squares, r.inverse_count, n);
    lanes::Adds(squares, squares, r.options[kEps], n);
    lanes::Sqrt(squares, squares, n);
    lanes::Reciprocal(r.values[kRstd], squares, n);
  }

  template <typename Operands>
  static ASCEND_FORMULA void Map(Operands& p, lanes::Extent& n) {
    lanes::Floats& y = p.elements[kY];
    lanes::Mul(y, p.elements[kRow], p.values[kRstd], n);
    lanes::Mul(y, y, p.columns[kWeight], n);
  }
};

// With u = x * rstd: dx = rstd * (g * w - u * mean(g * w * u)), and dweight sums g * u.
// With kAdds, the gradient that came for the residual sum is added to dx.
template <bool kAdds>
struct RmsNormGrad {
  enum Elements : uint32_t { kX, kGrad, kDx, kGradSum };
  enum Columns : uint32_t { kWeight, kDweight };
  enum Values : uint32_t { kRstd, kProducts, kSlope, kValues };
  static constexpr uint32_t kVariant = kAdds;

  static constexpr rows::Declaration Declare() {
    using namespace rows;
    Declaration d;
    d.elements[kGrad] = d.elements[kX] = ElementInput(kStage0 | kMap);
    d.elements[kDx] = ElementOutput(kGrad);
    if (kAdds) d.elements[kGradSum] = ElementInput(kMap);
    d.columns[kWeight] = ColumnInput(kStage0 | kMap, 1.0f);
    d.columns[kDweight] = ColumnSum(kStage0);
    d.values[kRstd] = RowInput(kStage0 | kMap);
    d.values[kProducts] = SumIn(kStage0);
    d.values[kSlope] = Computed(kMap);
    d.value_count = kValues;
    d.replaceable = kX;
    d.of_stages.temps = 1;
    d.of_stages.passes = 5;
    d.of_map.passes = kAdds ? 5 : 4;
    return d;
  }

  template <uint32_t kStage, typename Operands>
  static ASCEND_FORMULA void Stage(Operands& p, lanes::Extent& n) {
    lanes::Floats& term = p.temps[0];
    lanes::Mul(term, p.elements[kX], p.values[kRstd], n);
    lanes::Mul(term, p.elements[kGrad], term, n);
    if (p.sums_columns) rows::AddDown<kDweight>(p, term, n);
    rows::AccumulateProduct<kProducts>(p, term, p.columns[kWeight], term, n);
  }

  // The slope multiplies x, so that the map need not form u again.
  template <typename Row>
  static ASCEND_FORMULA void Conclude(Row& r, lanes::Extent& n) {
    lanes::Muls(r.values[kProducts], r.values[kProducts], r.inverse_count, n);
    lanes::Mul(r.values[kSlope], r.values[kProducts], r.values[kRstd], n);
  }

  template <typename Operands>
  static ASCEND_FORMULA void Map(Operands& p, lanes::Extent& n) {
    lanes::Floats &dx = p.elements[kDx], &x = p.elements[kX];
    lanes::Together(n);
    lanes::Mul(dx, p.elements[kGrad], p.columns[kWeight], n);
    lanes::Mul(x, x, p.values[kSlope], n);
    lanes::Sub(dx, dx, x, n);
    lanes::Mul(dx, dx, p.values[kRstd], n);
    if constexpr (kAdds) lanes::Add(dx, dx, p.elements[kGradSum], n);
  }
};

}  // namespace ascend_kernels
