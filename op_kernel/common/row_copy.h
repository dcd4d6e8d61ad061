// Exact copies of strided rows between GM and UB, in as few transfers as the strides allow.
#pragma once

#include "op_kernel/common/ub.h"

namespace ascend_kernels {

template <typename T>
using Global = AscendC::GlobalTensor<T>;

// Data that is read once and is too large to stay in L2 only evicts what could.
template <typename T>
__aicore__ inline Global<T> GlobalAt(GM_ADDR address, bool bypass_l2 = false) {
  Global<T> tensor;
  tensor.SetGlobalBuffer(reinterpret_cast<__gm__ T*>(address));
#if ASCEND_IS_310P
  (void)bypass_l2;
#else
  if (bypass_l2) tensor.SetL2CacheHint(AscendC::CacheMode::CACHE_MODE_DISABLE);
#endif
  return tensor;
}

enum class Direction { kLoad, kStore };

// Equally spaced rows. Pitches count elements, and the one in UB is whole blocks.
struct Rows {
  uint32_t count;
  int64_t gm_pitch;
  uint32_t ub_pitch;
};

#if ASCEND_IS_310P

// The 310P copies whole blocks only. The host sends it no other row length.
__aicore__ inline bool GapFitsField(int64_t bytes) {
  return bytes >= 0 && bytes % kBlockBytes == 0 && bytes / kBlockBytes <= 0xFFFF;
}

template <Direction kDirection, typename T>
__aicore__ inline void Transfer(const Local<T>& ub, const Global<T>& gm, uint32_t bursts,
                                uint32_t bytes, uint32_t gm_gap_bytes, uint32_t ub_gap_blocks) {
  const auto count = static_cast<uint16_t>(bursts);
  const auto blocks = static_cast<uint16_t>(bytes / kBlockBytes);
  const auto gm_gap = static_cast<uint16_t>(gm_gap_bytes / kBlockBytes);
  const auto ub_gap = static_cast<uint16_t>(ub_gap_blocks);
  if constexpr (kDirection == Direction::kLoad) {
    AscendC::DataCopy(ub, gm, AscendC::DataCopyParams(count, blocks, gm_gap, ub_gap));
  } else {
    AscendC::DataCopy(gm, ub, AscendC::DataCopyParams(count, blocks, ub_gap, gm_gap));
  }
}

#else

__aicore__ inline bool GapFitsField(int64_t bytes) { return bytes >= 0 && bytes <= 0x7FFFFFFF; }

template <Direction kDirection, typename T>
__aicore__ inline void Transfer(const Local<T>& ub, const Global<T>& gm, uint32_t bursts,
                                uint32_t bytes, uint32_t gm_gap_bytes, uint32_t ub_gap_blocks) {
  const auto count = static_cast<uint16_t>(bursts);
  if constexpr (kDirection == Direction::kLoad) {
    const AscendC::DataCopyExtParams params(count, bytes, gm_gap_bytes, ub_gap_blocks, 0);
    AscendC::DataCopyPad(ub, gm, params, AscendC::DataCopyPadExtParams<T>());
  } else {
    const AscendC::DataCopyExtParams params(count, bytes, ub_gap_blocks, gm_gap_bytes, 0);
    AscendC::DataCopyPad(gm, ub, params);
  }
}

#endif

__aicore__ inline bool Continues(const Rows& rows, int64_t gm_length, uint32_t ub_length) {
  return rows.count == 1 || (rows.gm_pitch == gm_length && rows.ub_pitch == ub_length);
}

template <Direction kDirection, typename T>
__aicore__ inline void CopyRows(const Local<T>& ub, const Global<T>& gm, uint32_t cols,
                                const Rows& rows) {
  constexpr uint32_t kBytes = sizeof(T);
  const int64_t gm_gap_bytes = (rows.gm_pitch - cols) * kBytes;
  if (Continues(rows, cols, cols)) {
    Transfer<kDirection>(ub, gm, 1, rows.count * cols * kBytes, 0, 0);
  } else if (GapFitsField(gm_gap_bytes)) {
    Transfer<kDirection>(ub, gm, rows.count, cols * kBytes, static_cast<uint32_t>(gm_gap_bytes),
                         (rows.ub_pitch - PadToBlock<T>(cols)) / kBlockElements<T>);
  } else {
    // Broadcast rows, or rows very far apart.
    for (uint32_t row = 0; row < rows.count; ++row) {
      Transfer<kDirection>(ub[row * rows.ub_pitch], gm[row * rows.gm_pitch], 1, cols * kBytes, 0,
                           0);
    }
  }
}

// Rows on two axes: `inner` rows make a group, and `outer` spaces the groups.
template <Direction kDirection, typename T>
__aicore__ inline void CopyRows(const Local<T>& ub, const Global<T>& gm, uint32_t cols,
                                const Rows& inner, const Rows& outer) {
  if (Continues(inner, cols, cols)) {
    CopyRows<kDirection>(ub, gm, inner.count * cols, outer);
  } else if (Continues(outer, inner.count * inner.gm_pitch, inner.count * inner.ub_pitch)) {
    CopyRows<kDirection>(ub, gm, cols,
                         Rows{inner.count * outer.count, inner.gm_pitch, inner.ub_pitch});
  } else {
    const bool inner_is_longer = inner.count >= outer.count;
    const Rows bursts = inner_is_longer ? inner : outer;
    const Rows loop = inner_is_longer ? outer : inner;
    for (uint32_t i = 0; i < loop.count; ++i) {
      CopyRows<kDirection>(ub[i * loop.ub_pitch], gm[i * loop.gm_pitch], cols, bursts);
    }
  }
}

}  // namespace ascend_kernels
