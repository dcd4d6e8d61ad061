// One thread's share of a row program: it holds the column operands as floats, and runs rows.
#pragma once

#include <memory>

#include "csrc/cpu/row_kernels.h"
#include "op_host/row_problem.h"

namespace ascend_kernels::cpu {

class RowWorker {
 public:
  RowWorker(const RowKernels& kernels, const rows::Problem& problem, const int64_t* indices);

  // The rows' terms stay in the column sums until Flush.
  void Run(int64_t begin, int64_t end);

  // Moves what column `k` has summed into `totals`, which has `padded` elements.
  void Flush(uint32_t k, double* totals);

  // Rounds `totals` into row `row` of that column's output.
  void Store(uint32_t k, const double* totals, int64_t row);

  const int64_t padded;

 private:
  // Aligned, so that no vector straddles two cache lines.
  struct alignas(64) Floats {
    float each[kColumnPadding];
  };

  void Widen(uint32_t k, const char* stored);

  const RowKernels& kernels_;
  const rows::Problem& problem_;
  const int64_t* indices_;
  std::unique_ptr<Floats[]> floats_;
  const char* widened_[rows::kMaxColumns] = {};  // The row that an input's floats are of.
  bool buffers_tokens_ = false;  // Each token's column operands pass through the floats.
  RowRun run_{};
};

}  // namespace ascend_kernels::cpu
