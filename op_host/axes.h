// The fewest loops that visit several tensors in step.
#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include "op_host/integer.h"
#include "op_host/tensor_view.h"
#include "op_kernel/common/grid_tiling.h"

namespace ascend_kernels {

template <size_t kOperands>
struct Axis {
  int64_t size = 1;
  std::array<int64_t, kOperands> strides{};

  // The axis that counts this one's tiles.
  Axis InTilesOf(int64_t length) const {
    Axis tiles{CeilDiv(size, length), strides};
    for (int64_t& stride : tiles.strides) stride *= length;
    return tiles;
  }
};

// The first `dims` axes of operand 0, innermost in its memory first, without those of size 1 and
// with neighbours merged where every operand allows. A null operand has strides of 0.
template <size_t kOperands>
std::vector<Axis<kOperands>> MergedAxes(const std::array<const TensorView*, kOperands>& operands,
                                        size_t dims) {
  const TensorView& lead = *operands[0];
  std::vector<Axis<kOperands>> axes;
  for (size_t dim = dims; dim-- > 0;) {
    if (lead.sizes[dim] == 1) continue;
    Axis<kOperands>& axis = axes.emplace_back();
    axis.size = lead.sizes[dim];
    for (size_t i = 0; i < kOperands; ++i) {
      if (operands[i] != nullptr) axis.strides[i] = operands[i]->BroadcastStride(dim, lead.Rank());
    }
  }
  std::stable_sort(axes.begin(), axes.end(),
                   [](const auto& a, const auto& b) { return a.strides[0] < b.strides[0]; });
  std::vector<Axis<kOperands>> merged;
  for (const Axis<kOperands>& axis : axes) {
    bool continues = !merged.empty();
    for (size_t i = 0; continues && i < kOperands; ++i) {
      continues = axis.strides[i] == merged.back().strides[i] * merged.back().size;
    }
    if (continues) {
      merged.back().size *= axis.size;
    } else {
      merged.push_back(axis);
    }
  }
  return merged;
}

// Removes and returns the axis to tile: the innermost of at least `enough`, or else the longest.
template <size_t kOperands>
Axis<kOperands> TakeTileAxis(std::vector<Axis<kOperands>>& axes, int64_t enough) {
  if (axes.empty()) return {};
  const auto chosen = std::max_element(axes.begin(), axes.end(), [&](const auto& a, const auto& b) {
    return std::min(a.size, enough) < std::min(b.size, enough);
  });
  const Axis<kOperands> axis = *chosen;
  axes.erase(chosen);
  return axis;
}

template <size_t kOperands>
int64_t Product(const std::vector<Axis<kOperands>>& axes) {
  int64_t product = 1;
  for (const Axis<kOperands>& axis : axes) product *= axis.size;
  return product;
}

template <uint32_t kAxes, uint32_t kOperands>
void AppendAxis(Grid<kAxes, kOperands>& grid, const Axis<size_t{kOperands}>& axis) {
  grid.sizes[grid.rank] = axis.size;
  std::copy(axis.strides.begin(), axis.strides.end(), grid.strides[grid.rank]);
  ++grid.rank;
}

}  // namespace ascend_kernels
