// Which tokens of a row the filters keep.
//
// Rank the tokens by logit, and equal ones by index. Every filter keeps the top of that ranking, so
// together they make one cut.
#pragma once

#include "op_kernel/sample/portable.h"

namespace ascend_kernels::sampling {

constexpr int32_t kNoToken = -1;
constexpr int32_t kMostTokens = 1 << 24;  // Counts and indices are exact in float32.

struct Token {
  float logit;
  int32_t index;
};

struct Equal {
  int32_t count;
  int32_t index;  // Where counting stopped, if it did.
};

struct Filters {
  float temperature, top_p, min_p;
  int64_t top_k;
};

// Logits and the temperature are both multiplied by `zoom`, a power of two. It is 1 unless the
// temperature is so extreme that its inverse, or a distance that matters, would leave float32.
struct Scale {
  float largest, zoom;
  float temperature, inverse;  // After the zoom.
};

ASCEND_PORTABLE Scale ScaleFor(float largest, float temperature) {
  float zoom = Below(0x1p120f, temperature) ? 0x1p-2f : 1.0f;
  // Beside a larger logit, every other is too far away for 2^-126 and less to differ.
  if (Below(temperature, 0x1p-126f) && Within(largest, -1.0f, 1.0f)) zoom = 0x1p24f;
  const float zoomed = Higher(temperature * zoom, 0x1p-126f);
  return {largest, zoom, zoomed, 1.0f / zoomed};
}

ASCEND_PORTABLE float Distance(const Scale& scale, float logit) {
  return logit * scale.zoom - scale.largest * scale.zoom;
}

ASCEND_PORTABLE float Scaled(const Scale& scale, float logit) {
  return Distance(scale, logit) * scale.inverse;
}

// Undoes Scaled.
ASCEND_PORTABLE float LogitAt(const Scale& scale, float scaled) {
  return (scale.largest * scale.zoom + scale.temperature * scaled) * (1.0f / scale.zoom);
}

// Keeps the logits above `floor`, and those equal to it from index `first_equal` on.
struct Cut {
  float floor;
  int32_t first_equal;
  Scale scale;
  Token leader;    // A kept token with the largest logit. kNoToken for a bad row.
  float log_mass;  // Of the kept weights, if it was asked for.
  enum Rest : uint32_t { kNone, kListed, kInRow } rest;  // Where the other kept tokens are.
};

}  // namespace ascend_kernels::sampling
