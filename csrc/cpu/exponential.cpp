#include <algorithm>

#include "csrc/cpu/axes.h"
#include "csrc/cpu/instruction_set.h"
#include "csrc/cpu/operators.h"
#include "csrc/cpu/parallel.h"
#include "csrc/cpu/strided_copy.h"

namespace ascend_kernels::cpu {
namespace {

constexpr int64_t kDrawThreads = 1024;

// A tensor addressed by row-major index.
class Destination {
 public:
  explicit Destination(Tensor out)
      : data_(reinterpret_cast<char*>(out.address)),
        bytes_(ElementBytes(out.dtype)),
        rows_(BroadcastAxes(out.sizes, {out})) {
    Coalesce(rows_);
    columns_ = rows_.front();
    rows_.erase(rows_.begin());
  }

  // The address of these elements, or null unless they all exist and are adjacent.
  char* Dense(int64_t first, int64_t count) const {
    const int64_t column = first % columns_.size;
    if (columns_.strides[0] != bytes_ || column + count > columns_.size) return nullptr;
    return data_ + Odometer(rows_, first / columns_.size).Offset(0) + column * bytes_;
  }

  void Scatter(int64_t first, int64_t count, char* values) const {
    const int64_t stride = columns_.strides[0];
    Odometer row(rows_, first / columns_.size);
    for (int64_t column = first % columns_.size; count > 0; column = 0, row.Advance()) {
      const int64_t length = std::min(count, columns_.size - column);
      CopyPlane({data_ + row.Offset(0) + column * stride, 0, stride}, {values, 0, bytes_}, 1,
                length, bytes_);
      values += length * bytes_;
      count -= length;
    }
  }

 private:
  char* data_;
  int64_t bytes_;
  Axes rows_;
  Axis columns_;
};

// `first` is the element that the first word of the draw's first thread fills.
void Fill(const Kernels& kernels, Draw draw, const Destination& destination, int64_t first,
          int64_t grid_threads, int64_t elements) {
  alignas(64) char buffers[kPhiloxWords][kDrawThreads * sizeof(float)];
  for (int64_t start = first; start < elements && draw.words < kPhiloxWords;
       start += grid_threads) {
    char* dense = destination.Dense(start, draw.threads);
    draw.out[draw.words] = dense != nullptr ? dense : buffers[draw.words];
    ++draw.words;
  }
  if (draw.words > 0) kernels.exponential(draw);
  for (int word = 0; word < draw.words; ++word) {
    if (draw.out[word] != buffers[word]) continue;
    const int64_t start = first + word * grid_threads;
    destination.Scatter(start, std::min<int64_t>(draw.threads, elements - start), buffers[word]);
  }
}

}  // namespace

void Exponential(Tensor out, double lambd, uint64_t seed, uint64_t offset, int64_t grid_threads,
                 int threads) {
  const Kernels& kernels = KernelsFor(out.dtype);
  const Destination destination(out);
  const int64_t elements = out.Elements(), round_elements = kPhiloxWords * grid_threads;
  const int64_t draws_per_round = (grid_threads + kDrawThreads - 1) / kDrawThreads;
  const int64_t last_round = std::min(elements % round_elements, grid_threads);
  const int64_t draws =
      elements / round_elements * draws_per_round + (last_round + kDrawThreads - 1) / kDrawThreads;
  // A sample is several times the work of an element of the other operators.
  ParallelFor(draws, 4 * elements, threads, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      const int64_t round = index / draws_per_round;
      const int64_t thread = index % draws_per_round * kDrawThreads;
      Draw draw{};
      draw.seed = seed;
      draw.counter = offset / kPhiloxWords + round;
      draw.first_thread = static_cast<uint32_t>(thread);
      draw.threads = static_cast<uint32_t>(std::min(kDrawThreads, grid_threads - thread));
      draw.lambd = static_cast<float>(lambd);
      Fill(kernels, draw, destination, round * round_elements + thread, grid_threads, elements);
    }
  });
}

}  // namespace ascend_kernels::cpu
