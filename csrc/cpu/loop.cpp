#include "csrc/cpu/loop.h"

#include <algorithm>
#include <atomic>

#include "csrc/cpu/parallel.h"

namespace ascend_kernels::cpu {
namespace {

constexpr int64_t kDirectElements = 1 << 13;
constexpr int64_t kTilesPerThread = 32;
constexpr int64_t kTransposedRows = 32;
constexpr int64_t kSmallPlaneElements = 128;  // Less than this is mostly the cost of a tile.
// Not asked of the system: a virtual machine reports the whole socket's cache, which it cannot use.
constexpr int64_t kCoreCacheBytes = 4 << 20;
constexpr int64_t kLastCacheBytes = 32 << 20;

// Puts the axes in the first operand's memory order.
void SortByOutput(Axes::iterator first, Axes::iterator last) {
  std::sort(first, last, [](const Axis& a, const Axis& b) { return a.strides[0] < b.strides[0]; });
}

// An axis along which some operand is dense while it is sparse along the columns, or end().
Axes::iterator FindTransposed(Axes& axes, const Tile& tile) {
  return std::find_if(axes.begin() + 1, axes.end(), [&](const Axis& axis) {
    for (int k = 0; k < tile.operands; ++k) {
      const int64_t bytes = tile.element_bytes[k];
      if (axis.strides[k] == bytes && axes[0].strides[k] > 2 * bytes) return true;
    }
    return false;
  });
}

// The innermost axis that makes a worthwhile plane with the columns, or else the longest.
Axes::iterator FindRows(Axes& axes) {
  auto longest = axes.begin() + 1;
  for (auto axis = longest; axis != axes.end(); ++axis) {
    if (axes[0].size * axis->size >= kSmallPlaneElements) return axis;
    if (axis->size > longest->size) longest = axis;
  }
  return longest;
}

Footprint FindFootprint(const Kernel& kernel, const Axes& axes, const Tile& tile) {
  int64_t touched = 0;
  for (int k = 0; k < tile.operands; ++k) {
    int64_t bytes = tile.element_bytes[k];
    for (const Axis& axis : axes) bytes *= axis.strides[k] == 0 ? 1 : axis.size;
    touched += bytes;
  }
  if (touched <= kCoreCacheBytes) return Footprint::kSmall;
  // In place, the output's lines have been read anyway.
  return touched <= kLastCacheBytes || IsInPlace(kernel, tile) ? Footprint::kLarge
                                                               : Footprint::kHuge;
}

}  // namespace

Loop::Loop(const std::vector<TensorView>& operands, bool paired)
    : axes_(BroadcastAxes(operands[0].sizes, operands)) {
  SortByOutput(axes_.begin() + paired, axes_.end());
  Coalesce(axes_);

  whole_.operands = static_cast<int>(operands.size());
  for (int k = 0; k < whole_.operands; ++k) {
    whole_.element_bytes[k] = ElementBytes(operands[k].dtype);
  }
  auto rows = FindTransposed(axes_, whole_);
  transposed_ = rows != axes_.end() && axes_[0].size * rows->size >= kSmallPlaneElements;
  if (!transposed_) rows = FindRows(axes_);
  std::rotate(axes_.begin() + 1, rows, rows + 1);

  whole_.columns = axes_[0].size;
  whole_.rows = axes_[1].size;
  for (int k = 0; k < whole_.operands; ++k) {
    whole_.planes[k] = {reinterpret_cast<char*>(operands[k].address), axes_[1].strides[k],
                        axes_[0].strides[k]};
  }
}

void Loop::ForEachTile(int64_t capacity, int64_t work, int threads,
                       const std::function<void(const Tile&)>& visit) const {
  // Where an operand is transposed, a tile has enough rows to use up the lines that it touches.
  const int64_t least_rows = transposed_ ? std::min(whole_.rows, kTransposedRows) : 1;
  const int64_t widest = capacity / least_rows / 16 * 16;
  const int64_t columns = std::min(whole_.columns, widest);
  const int64_t rows = std::min(whole_.rows, capacity / columns);
  Axes tiles = axes_;
  tiles[0] = axes_[0].InTilesOf(columns);
  tiles[1] = axes_[1].InTilesOf(rows);
  ParallelFor(Product(tiles), work, threads, [&](int64_t begin, int64_t end) {
    Tile tile = whole_;
    Odometer position(tiles, begin);
    for (int64_t index = begin; index < end; ++index, position.Advance()) {
      tile.columns = std::min(columns, whole_.columns - position.Index(0) * columns);
      tile.rows = std::min(rows, whole_.rows - position.Index(1) * rows);
      for (int k = 0; k < tile.operands; ++k) {
        tile.planes[k].data = whole_.planes[k].data + position.Offset(k);
      }
      visit(tile);
    }
    std::atomic_thread_fence(std::memory_order_seq_cst);  // See Footprint::kHuge.
  });
}

void Loop::Run(const Kernel& kernel, int threads) const {
  // Each tile's end interrupts the stream of loads, so a thread gets only enough to even them out.
  const int64_t share = Product(axes_) / threads / kTilesPerThread;
  const int64_t direct = std::max<int64_t>(share / kDirectElements, 1) * kDirectElements;
  const int64_t capacity = IsDirect(kernel, whole_) ? direct : StagedElements(whole_.operands);
  const Footprint footprint = FindFootprint(kernel, axes_, whole_);
  ForEachTile(capacity, Product(axes_), threads,
              [&kernel, footprint](const Tile& tile) { RunTile(kernel, tile, footprint); });
}

void Map(const Kernel& kernel, const std::vector<TensorView>& operands, int threads) {
  Loop(operands, /*paired=*/false).Run(kernel, threads);
}

void Copy(const TensorView& to, const TensorView& from, int threads) {
  Loop({to, from}, /*paired=*/false)
      .ForEachTile(kDirectElements, to.Elements(), threads, [](const Tile& tile) {
        CopyPlane(tile.planes[0], tile.planes[1], tile.rows, tile.columns, tile.element_bytes[0]);
      });
}

}  // namespace ascend_kernels::cpu
