#include "csrc/cpu/rows.h"

#include <stdexcept>
#include <string>

#include "csrc/cpu/parallel.h"
#include "csrc/cpu/row_worker.h"

namespace ascend_kernels::cpu {
namespace {

using namespace rows;

constexpr int64_t kElementsPerShare = 1 << 14;
// A column's float32 sum takes this many rows, so that the error does not grow with their number.
constexpr int64_t kRowsPerSum = 64;

// In the form of RowRun::indices.
std::vector<int64_t> CheckedIndices(const Problem& problem) {
  const Call& call = problem.call;
  std::vector<int64_t> indices(call.index ? problem.rows : 0);
  for (size_t row = 0; row < indices.size(); ++row) {
    const int64_t given = call.index->dtype == DType::kInt64
                              ? reinterpret_cast<const int64_t*>(call.index->address)[row]
                              : reinterpret_cast<const int32_t*>(call.index->address)[row];
    if (given == call.ignored_index) {
      indices[row] = kIgnoredRow;
    } else if (given < 0 || given >= call.index_limit) {
      throw std::out_of_range(std::string(call.index_name) + " must be in [0, " +
                              std::to_string(call.index_limit) + ") or be the ignored index " +
                              std::to_string(call.ignored_index) + ", got " +
                              std::to_string(given));
    } else {
      indices[row] = std::clamp<int64_t>(given - call.first_index, -1, problem.cols);
    }
  }
  return indices;
}

// Consecutive rows that one thread runs. Everything is allocated before any thread starts.
class Share {
 public:
  Share(const RowKernels& kernels, const Problem& problem, const int64_t* indices,
        const std::vector<uint32_t>& sums, int64_t begin, int64_t end)
      : problem_(problem),
        sums_(sums),
        worker_(kernels, problem, indices),
        begin_(begin),
        end_(end),
        totals_(sums.size() * worker_.padded),
        heads_(problem.samples > 1 ? totals_.size() : 0) {}

  void Run() {
    const int64_t length = problem_.sample_rows;
    for (int64_t row = begin_, stop; row < end_; row = stop) {
      const int64_t sample = row / length, sample_end = (sample + 1) * length;
      stop = std::min({sample_end, end_, sums_.empty() ? end_ : row + kRowsPerSum});
      worker_.Run(row, stop);
      for (size_t i = 0; i < sums_.size(); ++i) {
        const bool is_head = IsPerSample(i) && sample * length < begin_;
        worker_.Flush(sums_[i], At(is_head ? heads_ : totals_, i));
        if (IsPerSample(i) && !is_head && stop == sample_end) Store(i, sample);
      }
    }
  }

  // Takes over the unfinished sums of the share before it, and writes those that end here.
  void Finish(Share* previous) {
    const int64_t length = problem_.sample_rows, sample = begin_ / length;
    for (size_t i = 0; i < sums_.size(); ++i) {
      if (!IsPerSample(i)) {
        if (previous != nullptr) Add(At(totals_, i), previous->At(previous->totals_, i));
        if (end_ == problem_.rows) worker_.Store(sums_[i], At(totals_, i), 0);
      } else if (sample * length < begin_) {
        Add(At(heads_, i), previous->At(previous->totals_, i));
        if ((sample + 1) * length > end_) {
          Add(At(totals_, i), At(heads_, i));
        } else {
          worker_.Store(sums_[i], At(heads_, i), sample);
        }
      }
    }
  }

 private:
  bool IsPerSample(size_t i) const { return problem_.sharing[sums_[i]] == Sharing::kEachSample; }
  double* At(std::vector<double>& all, size_t i) { return &all[i * worker_.padded]; }

  void Add(double* totals, const double* terms) const {
    for (int64_t col = 0; col < worker_.padded; ++col) totals[col] += terms[col];
  }

  void Store(size_t i, int64_t sample) {
    worker_.Store(sums_[i], At(totals_, i), sample);
    std::fill_n(At(totals_, i), worker_.padded, 0.0);
  }

  const Problem& problem_;
  const std::vector<uint32_t>& sums_;  // The column outputs that span several rows.
  RowWorker worker_;
  const int64_t begin_, end_;
  std::vector<double> totals_;
  std::vector<double> heads_;  // The sums of a sample that began in an earlier share.
};

}  // namespace

void RunRows(const RowKernels& kernels, const Problem& problem, int threads) {
  const std::vector<int64_t> indices = CheckedIndices(problem);
  std::vector<uint32_t> sums;
  for (uint32_t k = 0; k < problem.program.column_count; ++k) {
    if (problem.program.columns[k].flow == Flow::kOutput && problem.call.columns[k] &&
        problem.sharing[k] != Sharing::kEachToken) {
      sums.push_back(k);
    }
  }
  const int64_t rows = problem.rows, elements = rows * problem.cols;
  const int64_t count =
      std::clamp<int64_t>(std::min(elements / kElementsPerShare, rows), 1, threads);
  if (count == 1 && sums.empty()) {
    // A short call should not pay for setting up shares.
    return RowWorker(kernels, problem, indices.data()).Run(0, rows);
  }
  std::vector<Share> shares;
  shares.reserve(count);
  for (int64_t i = 0; i < count; ++i) {
    shares.emplace_back(kernels, problem, indices.data(), sums, rows * i / count,
                        rows * (i + 1) / count);
  }
  ParallelFor(count, elements, threads, [&shares](int64_t first, int64_t last) {
    for (int64_t i = first; i < last; ++i) shares[i].Run();
  });
  for (int64_t i = 0; i < count; ++i) shares[i].Finish(i > 0 ? &shares[i - 1] : nullptr);
}

}  // namespace ascend_kernels::cpu
