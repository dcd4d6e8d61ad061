#include "csrc/cpu/row_worker.h"

#include "csrc/cpu/instruction_set.h"

namespace ascend_kernels::cpu {
namespace {

using namespace rows;

constexpr int64_t kSmallElements = 1 << 15;

char* AddressIn(Tensor x, int64_t offset) {
  return reinterpret_cast<char*>(x.address) + offset * ElementBytes(x.dtype);
}

}  // namespace

RowWorker::RowWorker(const RowKernels& kernels, const Problem& problem, const int64_t* indices)
    : padded(RoundUp(problem.cols, kColumnPadding)),
      kernels_(kernels),
      problem_(problem),
      indices_(indices),
      floats_(new Floats[problem.program.column_count * padded / kColumnPadding]) {
  run_.cols = problem.cols;
  run_.footprint =
      problem.rows * problem.cols <= kSmallElements ? Footprint::kSmall : Footprint::kLarge;
  std::copy(problem.call.options.begin(), problem.call.options.end(), run_.options);
  for (uint32_t k = 0; k < problem.program.element_count; ++k) {
    run_.row_bytes[k] = problem.axes[0].strides[k] * ElementBytes(problem.dtype);
  }
  for (uint32_t k = 0; k < problem.program.column_count; ++k) {
    const ColumnOperand& operand = problem.program.columns[k];
    run_.columns[k] = reinterpret_cast<float*>(floats_.get()) + k * padded;
    if (operand.flow == Flow::kInput ? !problem.call.columns[k] : problem.sums_columns) {
      std::fill_n(run_.columns[k], padded, operand.absent);
    }
    if (problem.sharing[k] != Sharing::kEachToken) continue;
    if (problem.program.value_count > 0) {
      buffers_tokens_ = true;
    } else {
      Tensor stored = *problem.call.columns[k];
      const int64_t stride = problem.axes[0].strides[kMaxElements + k];
      run_.token_columns[k] = {AddressIn(stored, 0), stride * ElementBytes(stored.dtype),
                               stored.dtype, problem.OffsetOf(k)};
    }
  }
}

void RowWorker::Run(int64_t begin, int64_t end) {
  const Declaration& program = problem_.program;
  const Call& call = problem_.call;
  const int64_t inner = problem_.axes[0].size;
  for (int64_t row = begin; row < end; row += run_.rows) {
    std::array<int64_t, kStrided> offsets{};
    int64_t rest = row;
    for (const auto& axis : problem_.axes) {
      for (size_t k = 0; k < kStrided; ++k) offsets[k] += rest % axis.size * axis.strides[k];
      rest /= axis.size;
    }
    for (uint32_t k = 0; k < program.element_count; ++k) {
      if (call.elements[k]) run_.elements[k] = AddressIn(*call.elements[k], offsets[k]);
    }
    for (uint32_t k = 0; k < program.column_count; ++k) {
      if (!call.columns[k]) continue;
      char* stored = AddressIn(*call.columns[k], offsets[kMaxElements + k]);
      if (run_.token_columns[k].first != nullptr) {
        run_.token_columns[k].first = stored;
      } else if (program.columns[k].flow == Flow::kInput) {
        Widen(k, stored);
      }
    }
    for (uint32_t k = 0; k < kMaxValueTensors; ++k) {
      if (call.values[k]) run_.values[k] = reinterpret_cast<float*>(call.values[k]->address) + row;
    }
    if (program.has_index) run_.indices = indices_ + row;
    run_.rows = buffers_tokens_ ? 1 : std::min(end - row, inner - row % inner);
    kernels_.run[problem_.sums_columns](run_);

    for (uint32_t k = 0; buffers_tokens_ && k < program.column_count; ++k) {
      if (program.columns[k].flow != Flow::kOutput || problem_.sharing[k] != Sharing::kEachToken) {
        continue;
      }
      KernelsFor<ColumnKernels>(call.columns[k]->dtype)
          .narrow(AddressIn(*call.columns[k], offsets[kMaxElements + k]), run_.columns[k],
                  problem_.cols, problem_.dtype);
      std::fill_n(run_.columns[k], padded, 0.0f);
    }
  }
}

void RowWorker::Widen(uint32_t k, const char* stored) {
  if (widened_[k] == stored) return;
  widened_[k] = stored;
  KernelsFor<ColumnKernels>(problem_.call.columns[k]->dtype)
      .widen(run_.columns[k], stored, problem_.cols, problem_.OffsetOf(k), problem_.dtype);
}

void RowWorker::Flush(uint32_t k, double* totals) {
  KernelsFor<ColumnKernels>(DType::kFloat32).flush(totals, run_.columns[k], padded);
}

void RowWorker::Store(uint32_t k, const double* totals, int64_t row) {
  Tensor output = *problem_.call.columns[k];
  std::copy_n(totals, padded, run_.columns[k]);
  KernelsFor<ColumnKernels>(output.dtype)
      .narrow(AddressIn(output, row * problem_.cols), run_.columns[k], problem_.cols,
              problem_.dtype);
  std::fill_n(run_.columns[k], padded, 0.0f);
}

}  // namespace ascend_kernels::cpu
