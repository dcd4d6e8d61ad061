// x + y * gate, and its gradients, as row programs without a stage (rows/program.h).
//
// A program's element operands have one dtype. So a y of another dtype than x's is a column operand
// with a row for each token, and so is its gradient.
#pragma once

#include "op_kernel/rows/program.h"

namespace ascend_kernels {

template <bool kMixed>
struct GatedAdd {
  enum Elements : uint32_t { kX, kSum, kY };
  enum Columns : uint32_t { kGate, kMixedY };
  static constexpr uint32_t kVariant = kMixed;

  static constexpr rows::Declaration Declare() {
    using namespace rows;
    Declaration d;
    d.elements[kX] = ElementInput(kMap);
    d.elements[kSum] = ElementOutput(kX);
    d.columns[kGate] = ColumnInput(kMap, 0.0f);
    if (kMixed) {
      d.columns[kMixedY] = ColumnInput(kMap, 0.0f);
    } else {
      d.elements[kY] = ElementInput(kMap);
    }
    d.of_map.temps = kMixed;
    d.of_map.passes = kMixed ? 5 : 3;
    return d;
  }

  template <typename Operands>
  static ASCEND_FORMULA void Map(Operands& p, lanes::Extent& n) {
    if constexpr (kMixed) {
      // A column operand can only be a second source.
      lanes::Fill(p.temps[0], 1.0f, n);
      lanes::Mul(p.temps[0], p.temps[0], p.columns[kMixedY], n);
      AddGated(p, p.temps[0], n);
    } else {
      AddGated(p, p.elements[kY], n);
    }
  }

  template <typename Operands>
  static ASCEND_FORMULA void AddGated(Operands& p, lanes::Floats& y, lanes::Extent& n) {
    lanes::Mul(y, y, p.columns[kGate], n);
    lanes::Add(p.elements[kSum], p.elements[kX], y, n);
  }
};

// The variants of the gradient. In the last, y and dy are column operands, so a call may lack any.
constexpr uint32_t kOnlyDy = 0, kDyAndDgate = 1, kAnyGradients = 2;

// dy = grad * gate, and dgate sums grad * y.
template <uint32_t kWhich>
struct GatedAddGrad {
  enum Elements : uint32_t { kGrad, kDy, kY };
  enum Columns : uint32_t { kGate, kDgate, kMixedY, kMixedDy };
  static constexpr uint32_t kVariant = kWhich;

  static constexpr rows::Declaration Declare() {
    using namespace rows;
    Declaration d;
    d.elements[kGrad] = ElementInput(kMap);
    d.columns[kGate] = ColumnInput(kMap, 0.0f);
    if (kWhich != kOnlyDy) d.columns[kDgate] = ColumnSum(kMap);
    if (kWhich == kDyAndDgate) d.elements[kY] = ElementInput(kMap);
    if (kWhich == kAnyGradients) {
      d.columns[kMixedY] = ColumnInput(kMap, 0.0f);
      d.columns[kMixedDy] = ColumnSum(kMap);
    } else {
      d.elements[kDy] = ElementOutput(kGrad);
    }
    d.of_map.temps = kWhich == kAnyGradients;
    d.of_map.passes = kWhich == kOnlyDy ? 1 : 4;
    return d;
  }

  template <typename Operands>
  static ASCEND_FORMULA void Map(Operands& p, lanes::Extent& n) {
    lanes::Floats& grad = p.elements[kGrad];
    if constexpr (kWhich == kAnyGradients) {
      if (p.sums_columns) {
        lanes::Mul(p.temps[0], grad, p.columns[kMixedY], n);
        lanes::Together(n);
        rows::AddDown<kDgate>(p, p.temps[0], n);
        lanes::Mul(grad, grad, p.columns[kGate], n);
        rows::AddDown<kMixedDy>(p, grad, n);
      }
    } else {
      if constexpr (kWhich == kDyAndDgate) {
        if (p.sums_columns) {
          lanes::Floats& term = p.elements[kY];
          lanes::Mul(term, term, grad, n);
          lanes::Together(n);
          rows::AddDown<kDgate>(p, term, n);
        }
      }
      lanes::Mul(p.elements[kDy], grad, p.columns[kGate], n);
    }
  }
};

}  // namespace ascend_kernels
