// Cuts strided tensors into tiles and runs a kernel on each.
#pragma once

#include <functional>
#include <vector>

#include "csrc/cpu/axes.h"
#include "csrc/cpu/tile.h"

namespace ascend_kernels::cpu {

class Loop {
 public:
  // Every operand broadcasts to the first. With `paired`, neighbours along the last axis belong
  // together: it stays innermost and is cut only at even places.
  Loop(const std::vector<TensorView>& operands, bool paired);

  // Tiles have at most `capacity` elements. `work` is the number of elements that `visit` goes
  // through in all.
  void ForEachTile(int64_t capacity, int64_t work, int threads,
                   const std::function<void(const Tile&)>& visit) const;

  void Run(const Kernel& kernel, int threads) const;

 private:
  Axes axes_;   // At least two: the tiles' columns, their rows, and the rest.
  Tile whole_;  // All of the first two axes.
  bool transposed_ = false;
};

// The operands are the kernel's outputs and then its inputs.
void Map(const Kernel& kernel, const std::vector<TensorView>& operands, int threads);

void Copy(const TensorView& to, const TensorView& from, int threads);

}  // namespace ascend_kernels::cpu
