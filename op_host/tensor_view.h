// A tensor as native code sees it: an address, a type, sizes and strides.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "op_kernel/common/dtype.h"

namespace ascend_kernels {

constexpr int64_t ElementBytes(DType dtype) {
  if (dtype == DType::kInt64) return 8;
  return dtype == DType::kFloat32 || dtype == DType::kInt32 ? 4 : 2;
}

struct TensorView {
  uintptr_t address = 0;  // Of the first element. On an NPU the host must not follow it.
  DType dtype = DType::kFloat32;
  std::vector<int64_t> sizes;
  std::vector<int64_t> strides;  // In elements; never negative.

  size_t Rank() const { return sizes.size(); }

  int64_t Elements() const {
    int64_t count = 1;
    for (const int64_t size : sizes) count *= size;
    return count;
  }

  bool IsContiguous() const {
    int64_t step = 1;
    for (size_t dim = Rank(); dim-- > 0; step *= sizes[dim]) {
      if (sizes[dim] > 1 && strides[dim] != step) return false;
    }
    return true;
  }

  TensorView Narrow(size_t dim, int64_t start, int64_t length) const {
    TensorView part = *this;
    part.address += static_cast<uintptr_t>(start * strides[dim] * ElementBytes(dtype));
    part.sizes[dim] = length;
    return part;
  }

  TensorView Half(size_t dim, bool second) const {
    const int64_t length = sizes[dim] / 2;
    return Narrow(dim, second ? length : 0, length);
  }

  // The even elements along an axis of even size, or the odd ones.
  TensorView EveryOther(size_t dim, bool odd) const {
    TensorView part = Narrow(dim, odd, sizes[dim] / 2);
    part.strides[dim] *= 2;
    return part;
  }

  // The stride along axis `dim` of a result of rank `rank` that this tensor broadcasts to.
  int64_t BroadcastStride(size_t dim, size_t rank) const {
    if (dim + Rank() < rank) return 0;
    const size_t own = dim + Rank() - rank;
    return sizes[own] == 1 ? 0 : strides[own];
  }
};

using Tensor = const TensorView&;

}  // namespace ascend_kernels
