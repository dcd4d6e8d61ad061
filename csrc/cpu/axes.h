// The index space that several strided tensors share.
#pragma once

#include <array>
#include <cstddef>
#include <vector>

#include "csrc/cpu/kernel.h"
#include "op_host/axes.h"
#include "op_host/tensor_view.h"

namespace ascend_kernels::cpu {

using Offsets = std::array<int64_t, kMaxOperands>;  // In bytes, one for each operand.

using Axis = ascend_kernels::Axis<kMaxOperands>;  // Its strides are Offsets.
using Axes = std::vector<Axis>;                   // Innermost first.

// The axes of a shape that all the operands broadcast to, in row-major order.
Axes BroadcastAxes(const std::vector<int64_t>& sizes, const std::vector<TensorView>& operands);

// Drops axes of size 1 and joins neighbours where every operand allows, then pads to two axes.
// The order of the elements is kept.
void Coalesce(Axes& axes);

// Visits the elements in order, from any one of them on.
class Odometer {
 public:
  Odometer(const Axes& axes, int64_t start);
  void Advance();
  int64_t Index(size_t axis) const { return index_[axis]; }
  int64_t Offset(int operand) const { return offsets_[operand]; }

 private:
  // A tensor has fewer than 2^63 elements, so no more axes than this survive Coalesce.
  static constexpr int kMaxAxes = 63;
  const Axes& axes_;
  int64_t index_[kMaxAxes];
  Offsets offsets_{};
};

}  // namespace ascend_kernels::cpu
