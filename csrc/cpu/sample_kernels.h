// The sampler's vectorised passes. This header holds data alone, for the reason in kernel.h.
#pragma once

#include <cstdint>

namespace ascend_kernels::cpu {

// Of the groups and the shortlist, which then stay in the first-level cache.
constexpr int32_t kSampleCapacity = 2048;

struct Logits {
  const char* data;
  int32_t count;
};

struct TokenList {
  int32_t count;
  alignas(64) float logits[kSampleCapacity];
  alignas(64) int32_t indices[kSampleCapacity];
};

// A weight is exp((logit * zoom - largest * zoom) * inverse).
struct Weighting {
  float largest, zoom, inverse;
};

// A token's noise is this word of the thread whose number is its index plus `shift`.
struct NoiseSource {
  uint64_t seed, counter;
  int32_t shift;
  uint32_t word;
};

struct SampleKernels {
  // Writes the maxima of kSampleCapacity interleaved groups, and returns the largest, or NaN.
  float (*scan)(Logits x, float* groups);
  // Of the logits from `from` up: their weight, or without a weighting their number.
  float (*total)(Logits x, float from, const Weighting* weighting);
  // Moves `low` up and `high` down to the nearest logits.
  void (*tighten)(Logits x, float& low, float& high);
  // Lists the logits from `low` to `high`, starting at index `begin`, until the list has `most`.
  // Returns the index of the first that found no room, or else x.count.
  int32_t (*pick)(Logits x, int32_t begin, float low, float high, int32_t most, TokenList& list);
  // ln(weight / noise) for the list's tokens from `begin` to `end`, and perhaps their neighbours.
  void (*score)(const TokenList& list, int32_t begin, int32_t end, const Weighting& weighting,
                const NoiseSource& source, float* scores);
};

}  // namespace ascend_kernels::cpu
