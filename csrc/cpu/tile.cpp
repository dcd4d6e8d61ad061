#include "csrc/cpu/tile.h"

#include <cstring>

namespace ascend_kernels::cpu {
namespace {

// Whether the kernel can take the rows one at a time.
bool RowsFit(const Kernel& kernel, const Tile& tile) {
  if ((tile.columns & (kernel.step - 1)) == 0) return true;
  return tile.columns > kernel.step && !IsInPlace(kernel, tile);
}

bool HasDenseRows(const Tile& tile, int operand) {
  return tile.planes[operand].column_bytes == tile.element_bytes[operand];
}

bool IsPair(const Tile& tile, int first) {
  const Plane &even = tile.planes[first], &odd = tile.planes[first + 1];
  const int64_t bytes = tile.element_bytes[first];
  return even.column_bytes == 2 * bytes && odd.column_bytes == 2 * bytes &&
         odd.data == even.data + bytes && odd.row_bytes == even.row_bytes;
}

// The function that can use every operand where it lies, if there is one.
auto DirectRun(const Kernel& kernel, const Tile& tile) -> decltype(kernel.run) {
  const bool pairs = kernel.run_pairs != nullptr && IsPair(tile, kernel.outputs);
  for (int k = 0; k < tile.operands; ++k) {
    if (pairs && (k == kernel.outputs || (k == 0 && kernel.outputs == 2))) {
      if (!IsPair(tile, k++)) return nullptr;
    } else if (!HasDenseRows(tile, k)) {
      return nullptr;
    }
  }
  if (!RowsFit(kernel, tile)) return nullptr;
  return pairs ? kernel.run_pairs : kernel.run;
}

// Never inlined, so that direct tiles do not pay for its frame.
__attribute__((noinline)) void RunStaged(const Kernel& kernel, const Tile& tile) {
  constexpr int64_t kGapBytes = 64;  // Keeps the buffers out of each other's cache sets.
  alignas(64) char scratch[kMaxOperands * (StagedElements(kMaxOperands) * 4 + kGapBytes)];
  const auto buffer = [&](int k) {
    return scratch + k * (StagedElements(tile.operands) * 4 + kGapBytes);
  };
  // Rows that do not fit are joined into one, padded to whole steps.
  const bool joined = !RowsFit(kernel, tile);
  const int64_t elements = tile.rows * tile.columns;
  const int64_t padding = joined ? -elements & (kernel.step - 1) : 0;
  Block block;
  block.footprint = Footprint::kSmall;
  block.options = kernel.options;
  block.rows = joined ? 1 : tile.rows;
  block.columns = joined ? elements + padding : tile.columns;

  Plane used[kMaxOperands];
  for (int k = 0; k < tile.operands; ++k) {
    const int64_t bytes = tile.element_bytes[k];
    const bool joins_as_it_is = padding == 0 && tile.planes[k].row_bytes == tile.columns * bytes;
    if (HasDenseRows(tile, k) && (!joined || joins_as_it_is)) {
      used[k] = tile.planes[k];
    } else {
      used[k] = {buffer(k), tile.columns * bytes, bytes};
      if (k >= kernel.outputs) {
        CopyPlane(used[k], tile.planes[k], tile.rows, tile.columns, bytes);
        if (padding != 0) std::memset(buffer(k) + elements * bytes, 0, padding * bytes);
      }
    }
    block.data[k] = used[k].data;
    block.row_bytes[k] = used[k].row_bytes;
  }
  kernel.run(block);
  for (int k = 0; k < kernel.outputs; ++k) {
    if (used[k].data != buffer(k)) continue;
    CopyPlane(tile.planes[k], used[k], tile.rows, tile.columns, tile.element_bytes[k]);
  }
}

}  // namespace

bool IsInPlace(const Kernel& kernel, const Tile& tile) {
  for (int input = kernel.outputs; input < tile.operands; ++input) {
    if (tile.planes[input].data == tile.planes[0].data) return true;
  }
  return false;
}

bool IsDirect(const Kernel& kernel, const Tile& tile) { return DirectRun(kernel, tile) != nullptr; }

void RunTile(const Kernel& kernel, const Tile& tile, Footprint footprint) {
  const auto run = DirectRun(kernel, tile);
  if (run == nullptr) return RunStaged(kernel, tile);
  Block block;
  block.footprint = footprint;
  block.options = kernel.options;
  block.rows = tile.rows;
  block.columns = tile.columns;
  for (int k = 0; k < tile.operands; ++k) {
    block.data[k] = tile.planes[k].data;
    block.row_bytes[k] = tile.planes[k].row_bytes;
  }
  run(block);
}

}  // namespace ascend_kernels::cpu
