// The passes over a row that op_kernel/sample/cut_finder.h asks for.
#pragma once

#include <algorithm>
#include <cmath>

#include "csrc/cpu/instruction_set.h"
#include "csrc/cpu/sample_kernels.h"
#include "op_kernel/sample/cut_finder.h"

namespace ascend_kernels::cpu {

inline Weighting WeightingOf(const sampling::Scale& scale) {
  return {scale.largest, scale.zoom, scale.inverse};
}

class SamplePasses {
 public:
  using Pool = sampling::Pool;

  // The others are float32, and serve the groups and the shortlist.
  SamplePasses(Logits row, const SampleKernels& for_row, const SampleKernels& for_others)
      : row_(row), for_row_(for_row), for_others_(for_others) {}

  int32_t length() const { return row_.count; }
  int32_t capacity() const { return kSampleCapacity; }
  TokenList& list() { return list_; }
  void SetScale(const sampling::Scale& scale) { scale_ = scale; }
  float Log(float x) const { return std::log(x); }

  float Weight(float logit) const { return std::exp(Scaled(scale_, logit)); }

  sampling::Token Scan() {
    const float largest = for_row_.scan(row_, groups_);
    return {largest, std::isfinite(largest) ? Equals(Pool::kRow, largest, 0).index : -1};
  }

  float Total(Pool pool, sampling::Measure measure, float from) const {
    const bool counts = measure == sampling::Measure::kCount;
    const Weighting weighting = WeightingOf(scale_);
    return KernelsOf(pool).total(LogitsOf(pool), from, counts ? nullptr : &weighting);
  }

  sampling::Span SpanWithin(Pool pool, sampling::Span span) const {
    KernelsOf(pool).tighten(LogitsOf(pool), span.low, span.high);
    return span;
  }

  bool Shortlist(const sampling::Span& span) { return ListFrom(0, span) == row_.count; }

  // Returns where to go on from.
  int32_t ListFrom(int32_t begin, const sampling::Span& span) {
    return for_row_.pick(row_, begin, span.low, span.high, kSampleCapacity, list_);
  }

  sampling::Equal Equals(Pool pool, float logit, int32_t skip) {
    const Logits logits = LogitsOf(pool);
    int32_t count = 0, at = 0;
    do {
      const int32_t most = std::min(skip - count, kSampleCapacity);
      at = KernelsOf(pool).pick(logits, at, logit, logit, most, equals_);
      count += equals_.count;
    } while (at < logits.count && count < skip);
    if (at == logits.count) return {count, sampling::kNoToken};
    return {count, pool == Pool::kRow ? at : list_.indices[at]};
  }

 private:
  const SampleKernels& KernelsOf(Pool pool) const {
    return pool == Pool::kRow ? for_row_ : for_others_;
  }

  Logits LogitsOf(Pool pool) const {
    if (pool == Pool::kRow) return row_;
    if (pool == Pool::kGroups) return {reinterpret_cast<const char*>(groups_), kSampleCapacity};
    return {reinterpret_cast<const char*>(list_.logits), list_.count};
  }

  Logits row_;
  const SampleKernels &for_row_, &for_others_;
  sampling::Scale scale_{};
  alignas(64) float groups_[kSampleCapacity];
  TokenList list_, equals_;
};

}  // namespace ascend_kernels::cpu
