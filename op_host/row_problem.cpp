#include "op_host/row_problem.h"

#include "op_host/errors.h"

namespace ascend_kernels::rows {
namespace {

void RequireLayouts(const Declaration& program, const Call& call, int64_t cols) {
  const auto require_dense = [cols](Argument x) {
    if (x && cols > 1 && (x->sizes.back() != cols || x->strides.back() != 1)) {
      throw StridedError("a last axis is not dense");
    }
  };
  const auto require_contiguous = [](Argument x) {
    if (x && !x->IsContiguous()) throw StridedError("a tensor is not contiguous");
  };
  for (const auto& x : call.elements) require_dense(x);
  for (uint32_t k = 0; k < kMaxColumns; ++k) {
    require_dense(call.columns[k]);
    if (program.columns[k].flow == Flow::kOutput) require_contiguous(call.columns[k]);
  }
  for (const auto& x : call.values) require_contiguous(x);
  require_contiguous(call.index);
}

// Rows are counted in the memory order of the first operand, unless something needs their numbers.
// Then it is row-major order, so that the order of a column's sum does not depend on a layout.
std::vector<Axis<kStrided>> AxesOf(const Call& call, bool numbered) {
  TensorView row_major;
  const bool reorders = numbered && !call.elements[0]->IsContiguous();
  if (reorders) row_major = *call.elements[0];
  int64_t step = 1;
  for (size_t dim = row_major.Rank(); dim-- > 0; step *= row_major.sizes[dim]) {
    row_major.strides[dim] = step;
  }
  const TensorView& order = reorders ? row_major : *call.elements[0];
  std::array<const TensorView*, 1 + kStrided> views{&order};
  for (uint32_t k = 0; k < kStrided; ++k) {
    const auto& tensor = k < kMaxElements ? call.elements[k] : call.columns[k - kMaxElements];
    if (tensor) views[1 + k] = &*tensor;
  }
  std::vector<Axis<kStrided>> axes;
  for (const auto& axis : MergedAxes(views, order.Rank() - 1)) {
    axes.emplace_back().size = axis.size;
    std::copy(axis.strides.begin() + 1, axis.strides.end(), axes.back().strides.begin());
  }
  if (axes.empty()) axes.emplace_back();
  return axes;
}

}  // namespace

Problem::Problem(const Declaration& declaration, const Call& given)
    : program(declaration),
      call(given),
      dtype(given.elements[0]->dtype),
      rows(given.elements[0]->Elements() / given.elements[0]->sizes.back()),
      cols(given.elements[0]->sizes.back()) {
  RequireLayouts(program, call, cols);
  bool numbered = bool(call.index);
  for (const auto& value : call.values) numbered |= bool(value);
  for (uint32_t k = 0; k < kMaxColumns; ++k) {
    if (!call.columns[k]) continue;
    sums_columns |= program.columns[k].flow == Flow::kOutput;
    numbered |= call.columns[k]->Elements() > cols;
  }
  axes = AxesOf(call, numbered || sums_columns);

  const auto constant_axes = [this](uint32_t k) {
    size_t count = 0;
    while (count < axes.size() && axes[count].strides[kMaxElements + k] == 0) ++count;
    return count;
  };
  // A sum for each sample says what a sample is. An input that changes within one, as an expanded
  // tensor may, is read for each token.
  size_t least_axes = 1, sample_axes = axes.size();
  for (uint32_t k = 0; k < kMaxColumns; ++k) {
    if (program.columns[k].flow == Flow::kOutput && constant_axes(k) < axes.size())
      least_axes = std::max(least_axes, constant_axes(k));
  }
  for (uint32_t k = 0; k < kMaxColumns; ++k) {
    const size_t constant = constant_axes(k);
    if (constant == axes.size()) continue;
    sharing[k] = constant < least_axes ? Sharing::kEachToken : Sharing::kEachSample;
    if (constant >= least_axes) sample_axes = std::min(sample_axes, constant);
  }
  for (size_t i = 0; i < axes.size(); ++i)
    (i < sample_axes ? sample_rows : samples) *= axes[i].size;
  for (uint32_t k = 0; k < kMaxColumns; ++k) {
    const bool is_sum = program.columns[k].flow == Flow::kOutput;
    const int64_t own_rows = sharing[k] == Sharing::kEachSample ? samples : rows;
    if (is_sum && sharing[k] != Sharing::kOneForAll &&
        call.columns[k]->Elements() != own_rows * cols) {
      throw std::logic_error("a column sum must have one row, or one for each sample or token");
    }
  }
}

}  // namespace ascend_kernels::rows
