#include <algorithm>

#include "csrc/cpu/instruction_set.h"
#include "csrc/cpu/parallel.h"
#include "csrc/cpu/rotary.h"
#include "csrc/cpu/tile.h"

namespace ascend_kernels::cpu {
namespace {

constexpr int64_t kMostPairs = 512;  // At a time, so that any layout can be staged.

// Turns pairs of one token's channels, from `first` on, in any number of heads.
class TokenRotation {
 public:
  // `row` has the cosines in its first row and the sines in its second.
  TokenRotation(Plane row, int64_t table_bytes, int64_t first, int64_t all_pairs, bool interleave)
      : first_(first), all_pairs_(all_pairs), each_(interleave ? 1 : 2) {
    const int64_t pairs = std::min(kMostPairs, all_pairs - first);
    tile_.operands = 4 * each_;
    tile_.columns = interleave ? 2 * pairs : pairs;
    row.data = row.At(0, first);
    if (interleave) {
      const int64_t row_bytes = tile_.columns * table_bytes;
      for (int64_t offset : {int64_t{0}, table_bytes}) {
        CopyPlane({doubled_ + offset, row_bytes, 2 * table_bytes}, row, 2, pairs, table_bytes);
      }
      row = {doubled_, row_bytes, table_bytes};
    }
    for (int k = 0; k < 2 * each_; ++k) {
      tile_.planes[2 * each_ + k] = {row.At(k / each_, 0), 0, row.column_bytes};
      tile_.element_bytes[2 * each_ + k] = table_bytes;
    }
  }

  void Apply(const Kernel& kernel, const Turn& turn, int64_t token) {
    const int64_t bytes = ElementBytes(turn.x.dtype), heads = turn.x.sizes[1];
    const auto heads_of = [&](Tensor x) -> Plane {
      return {reinterpret_cast<char*>(x.address) + token * x.strides[0] * bytes,
              x.strides[1] * bytes, x.strides[2] * bytes};
    };
    const Plane out = heads_of(turn.out), in = heads_of(turn.x);
    for (int64_t head = 0; head < heads; head += tile_.rows) {
      for (int k = 0; k < 2 * each_; ++k) {
        const Plane& plane = k < each_ ? out : in;
        const int64_t channel = each_ == 1 ? 2 * first_ : first_ + k % 2 * all_pairs_;
        tile_.planes[k] = {plane.At(head, channel), plane.row_bytes, plane.column_bytes};
        tile_.element_bytes[k] = bytes;
      }
      tile_.rows = heads - head;
      if (!IsDirect(kernel, tile_)) {
        tile_.rows = std::min(tile_.rows, StagedElements(tile_.operands) / tile_.columns);
      }
      RunTile(kernel, tile_);
    }
  }

 private:
  const int64_t first_, all_pairs_;
  const int each_;  // Operands of a tensor.
  Tile tile_;
  alignas(64) char doubled_[4 * kMostPairs * sizeof(float)];
};

// The token's cosines and sines, or NaN.
Plane RowOf(Tensor cache, Tensor positions, int64_t token) {
  static uint32_t nan_in_every_type = 0x7FC07FC0;
  const int64_t index = token * positions.strides[0];
  const int64_t position = positions.dtype == DType::kInt64
                               ? reinterpret_cast<const int64_t*>(positions.address)[index]
                               : reinterpret_cast<const int32_t*>(positions.address)[index];
  if (position < 0 || position >= cache.sizes[0]) {
    return {reinterpret_cast<char*>(&nan_in_every_type), 0, 0};
  }
  const int64_t bytes = ElementBytes(cache.dtype);
  return {reinterpret_cast<char*>(cache.address) + position * cache.strides[0] * bytes,
          cache.sizes[1] / 2 * cache.strides[1] * bytes, cache.strides[1] * bytes};
}

}  // namespace

void RotaryCached(const Turn& q, const std::optional<Turn>& k, Tensor positions, Tensor cache,
                  bool interleave, int threads) {
  const Kernel& kernel =
      KernelsFor<RotaryKernels>(q.x.dtype).rotate[cache.dtype != q.x.dtype][interleave][false];
  const int64_t tokens = q.x.sizes[0], pairs = cache.sizes[1] / 2;
  const int64_t heads = q.x.sizes[1] + (k ? k->x.sizes[1] : 0);
  ParallelFor(tokens, tokens * heads * pairs, threads, [&](int64_t begin, int64_t end) {
    for (int64_t token = begin; token < end; ++token) {
      const Plane row = RowOf(cache, positions, token);
      for (int64_t first = 0; first < pairs; first += kMostPairs) {
        TokenRotation rotation(row, ElementBytes(cache.dtype), first, pairs, interleave);
        rotation.Apply(kernel, q, token);
        if (k) rotation.Apply(kernel, *k, token);
      }
    }
  });
}

}  // namespace ascend_kernels::cpu
