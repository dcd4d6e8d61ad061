// A call of a row program (op_kernel/rows/program.h), as every backend sees it.
#pragma once

#include <array>
#include <optional>
#include <vector>

#include "op_host/axes.h"
#include "op_kernel/rows/tiling.h"

namespace ascend_kernels::rows {

// One of an operator's tensors, or none. It only refers to it, since a copy would allocate.
class Argument {
 public:
  Argument() = default;
  Argument(std::nullopt_t) {}
  Argument(const TensorView& tensor) : tensor_(&tensor) {}
  Argument(const std::optional<TensorView>& tensor) : tensor_(tensor ? &*tensor : nullptr) {}

  explicit operator bool() const { return tensor_ != nullptr; }
  const TensorView& operator*() const { return *tensor_; }
  const TensorView* operator->() const { return tensor_; }
  std::optional<TensorView> Copy() const {
    return tensor_ ? std::optional(*tensor_) : std::nullopt;
  }

 private:
  const TensorView* tensor_ = nullptr;
};

// The tensors and numbers of a call, each at the place that the program's declaration gives it.
struct Call {
  std::array<Argument, kMaxElements> elements;  // They have one shape.
  // They broadcast to it. An output is contiguous, and is summed only over the last leading axes.
  std::array<Argument, kMaxColumns> columns;
  std::array<float, kMaxColumns> column_offsets{};  // Added to an input that has a tensor.
  // These two have an element for each row, in any shape.
  std::array<Argument, kMaxValueTensors> values;
  Argument index;
  const char* index_name = "";  // For the error about one that is outside its limit.
  int64_t ignored_index = 0;
  int64_t first_index = 0, index_limit = 0;  // The rows may be a slice of longer ones.
  std::array<float, kMaxOptions> options{};
};

// How many rows a column operand has.
enum class Sharing { kOneForAll, kEachSample, kEachToken };

struct Problem {
  // Throws StridedError for a layout that the kernels cannot follow.
  Problem(const Declaration& declaration, const Call& call);

  const Declaration& program;
  const Call& call;
  DType dtype;
  int64_t rows, cols;
  int64_t samples = 1, sample_rows = 1;
  std::vector<Axis<kStrided>> axes;  // At least one, innermost first. They count the rows.
  std::array<Sharing, kMaxColumns> sharing{};
  bool sums_columns = false;

  // Adding -0 changes no number, whereas adding +0 would change a -0.
  float OffsetOf(uint32_t column) const {
    return call.columns[column] && call.column_offsets[column] != 0 ? call.column_offsets[column]
                                                                    : -0.0f;
  }
};

}  // namespace ascend_kernels::rows
