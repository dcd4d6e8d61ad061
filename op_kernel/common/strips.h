// Rows of a few elements, without a padded block for each.
//
// A tile is cut into 16 strips of whole rows, and each strip is copied as one run. Transposing
// gives lines: line j holds element j of all 16 strips and is whole blocks, so the two halves of
// a row, however short, can be parted and joined by block copies. An elementwise formula does not
// mind the order, so it runs on lines.
//
// The even and the odd elements of a tensor are the halves of rows of two. The transposition alone
// parts and joins those, for a small part of what GatherMask would take.
#pragma once

#include "op_kernel/common/elementwise_tiling.h"
#include "op_kernel/common/row_copy.h"

namespace ascend_kernels {

// An odd number of blocks spreads the 16 strips over all 16 bank groups. Twice an odd number uses
// eight, which serve them in the two cycles that a transposition takes anyway.
template <typename T>
__aicore__ inline uint32_t StripPitch(uint32_t length) {
  const uint32_t blocks = StepsToCover(length, kBlockElements<T>);
  const bool needs_no_gap = length % (4 * kBlockElements<T>) == 2 * kBlockElements<T>;
  return needs_no_gap ? length : (blocks | 1) * kBlockElements<T>;
}

// Copies `elements` adjacent elements as strips of `length`; the last may be short.
template <Direction kDirection, typename T>
__aicore__ inline void CopyStrips(const Local<T>& ub, const Global<T>& gm, uint32_t elements,
                                  uint32_t length) {
  const uint32_t pitch = StripPitch<T>(length);
  const uint32_t whole = elements / length;
  const uint32_t rest = elements - whole * length;
  if (whole > 0) CopyRows<kDirection>(ub, gm, length, Rows{whole, length, pitch});
  if (rest > 0) CopyRows<kDirection>(ub[whole * pitch], gm[whole * length], rest, Rows{1, 0, 0});
}

// kLoad turns strips into lines, and kStore turns them back. Lines 2j and 2j + 1 lie j * `kSpacing`
// lines after the start of `even` and of `odd`.
template <Direction kDirection, uint32_t kSpacing, typename T>
__aicore__ inline void TransposeLines(const Local<T>& strips, const Local<T>& even,
                                      const Local<T>& odd, uint32_t length) {
  constexpr uint32_t kLineBlocks = kTransposeRows * sizeof(T) / kBlockBytes;
  constexpr bool kToLines = kDirection == Direction::kLoad;
  const uint64_t pitch_bytes = StripPitch<T>(length) * sizeof(T);
  const auto first_strip = (uint64_t)strips.GetPhyAddr();
  const auto first_even = (uint64_t)even.GetPhyAddr();
  const auto first_odd = (uint64_t)odd.GetPhyAddr();
  uint64_t strip_blocks[kTransposeRows];
  uint64_t line_blocks[kTransposeRows];
  for (uint32_t i = 0; i < kTransposeRows; ++i) {
    // A line of 32-bit elements is two blocks, and the instruction is not its own inverse.
    const bool shuffle = sizeof(T) == 4 && !kToLines;
    strip_blocks[i] = first_strip + (shuffle ? i / 2 + i % 2 * 8 : i) * pitch_bytes;
    const uint32_t block = shuffle ? i % 8 * 2 + i / 8 : i, line = block / kLineBlocks;
    line_blocks[i] = (line % 2 == 0 ? first_even : first_odd) +
                     (line / 2 * kSpacing * kLineBlocks + block % kLineBlocks) * kBlockBytes;
  }
  const auto repeats = static_cast<uint8_t>(StepsToCover(length, kBlockElements<T>));
  // With one repeat the hardware would add the strides before starting.
  const uint16_t strip_step = repeats == 1 ? 0 : 1;
  const uint16_t line_step = repeats == 1 ? 0 : kTransposeRows / 2 * kSpacing;
  using Bits = std::conditional_t<sizeof(T) == 4, float, half>;
  using Params = AscendC::TransDataTo5HDParams;
  if constexpr (kToLines) {
    AscendC::TransDataTo5HD<Bits>(line_blocks, strip_blocks,
                                  Params(false, false, repeats, line_step, strip_step));
  } else {
    AscendC::TransDataTo5HD<Bits>(strip_blocks, line_blocks,
                                  Params(false, false, repeats, strip_step, line_step));
  }
}

template <Direction kDirection, typename T>
__aicore__ inline void TransposeStrips(const Local<T>& strips, const Local<T>& lines,
                                       uint32_t length) {
  TransposeLines<kDirection, 2>(strips, lines, lines[kTransposeRows], length);
}

// The same for rows of two, whose halves have a buffer each.
template <Direction kDirection, typename T>
__aicore__ inline void TransposePairs(const Local<T>& strips, const Local<T>& left,
                                      const Local<T>& right, uint32_t length) {
  TransposeLines<kDirection, 1>(strips, left, right, length);
}

// kLoad parts the lines of `rows` rows of 2 * `cols` into their halves, and kStore joins them.
template <Direction kDirection, typename T>
__aicore__ inline void CopyHalves(const Local<T>& lines, const Local<T>& left,
                                  const Local<T>& right, uint32_t rows, uint32_t cols) {
  const uint32_t run = cols * kTransposeRows;
  if constexpr (kDirection == Direction::kLoad) {
    CopyRuns(left, run, lines, 2 * run, rows, run);
    CopyRuns(right, run, lines[run], 2 * run, rows, run);
  } else {
    CopyRuns(lines, 2 * run, left, run, rows, run);
    CopyRuns(lines[run], 2 * run, right, run, rows, run);
  }
}

}  // namespace ascend_kernels
