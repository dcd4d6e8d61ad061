// The race among the kept tokens, whose score is ln(weight / noise).
#pragma once

#include "op_kernel/sample/cut.h"

namespace ascend_kernels::sampling {

struct Winner {
  float score;
  Token token;
};

// Before any noise is drawn. It stands where the leader has no rival.
ASCEND_PORTABLE Winner Unopposed(const Cut& cut) { return {-kLargest, cut.leader}; }

ASCEND_PORTABLE bool Beats(const Winner& a, const Winner& b) {
  return a.score > b.score || (a.score == b.score && a.token.index < b.token.index);
}

// No noise is below 2^-24, so a score says which logits can no longer win. They need no noise.
ASCEND_PORTABLE void DropTheHopeless(Cut& cut, const Winner& winner) {
  constexpr float kBestLuck = 16.64f;  // 24 ln 2, and a margin for rounding.
  const float floor = LogitAt(cut.scale, winner.score - kBestLuck);
  if (!Below(cut.floor, floor)) return;
  cut.floor = floor;
  cut.first_equal = 0;
}

ASCEND_PORTABLE float LogProbability(const Cut& cut, const Token& token) {
  if (token.index == kNoToken) return BitCast<float>(int32_t{0x7FC00000});
  return Scaled(cut.scale, token.logit) - cut.log_mass;
}

}  // namespace ascend_kernels::sampling
