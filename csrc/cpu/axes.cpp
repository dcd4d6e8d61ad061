#include "csrc/cpu/axes.h"

namespace ascend_kernels::cpu {
namespace {

bool Continues(const Axis& inner, const Axis& outer) {
  for (int k = 0; k < kMaxOperands; ++k) {
    if (outer.strides[k] != inner.strides[k] * inner.size) return false;
  }
  return true;
}

}  // namespace

Axes BroadcastAxes(const std::vector<int64_t>& sizes, const std::vector<TensorView>& operands) {
  const size_t rank = sizes.size();
  Axes axes(rank);
  for (size_t dim = 0; dim < rank; ++dim) {
    Axis& axis = axes[rank - 1 - dim];
    axis.size = sizes[dim];
    for (size_t k = 0; k < operands.size(); ++k) {
      axis.strides[k] = operands[k].BroadcastStride(dim, rank) * ElementBytes(operands[k].dtype);
    }
  }
  return axes;
}

void Coalesce(Axes& axes) {
  size_t kept = 0;
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    if (kept > 0 && Continues(axes[kept - 1], axis)) {
      axes[kept - 1].size *= axis.size;
    } else {
      axes[kept++] = axis;
    }
  }
  axes.resize(kept);
  if (kept < 2) axes.resize(2);
}

Odometer::Odometer(const Axes& axes, int64_t start) : axes_(axes) {
  for (size_t i = 0; i < axes.size(); ++i) {
    index_[i] = start % axes[i].size;
    start /= axes[i].size;
    for (int k = 0; k < kMaxOperands; ++k) offsets_[k] += index_[i] * axes[i].strides[k];
  }
}

void Odometer::Advance() {
  for (size_t i = 0; i < axes_.size(); ++i) {
    const Axis& axis = axes_[i];
    if (++index_[i] < axis.size) {
      for (int k = 0; k < kMaxOperands; ++k) offsets_[k] += axis.strides[k];
      return;
    }
    index_[i] = 0;
    if (axis.size == 1) continue;
    for (int k = 0; k < kMaxOperands; ++k) offsets_[k] -= (axis.size - 1) * axis.strides[k];
  }
}

}  // namespace ascend_kernels::cpu
