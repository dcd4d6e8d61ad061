// Runs a kernel on a rectangle of elements in any layout.
#pragma once

#include "csrc/cpu/kernel.h"
#include "csrc/cpu/strided_copy.h"

namespace ascend_kernels::cpu {

struct Tile {
  Plane planes[kMaxOperands];
  int64_t element_bytes[kMaxOperands];
  int operands;
  int64_t rows;
  int64_t columns;
};

// The most elements in a tile that is not direct: a multiple of every kernel's step, and enough to
// keep all the operands within 48 KiB.
constexpr int64_t StagedElements(int operands) { return kMaxOperands / operands * 1024; }

bool IsInPlace(const Kernel& kernel, const Tile& tile);

// Whether the kernel can use every operand where it lies.
bool IsDirect(const Kernel& kernel, const Tile& tile);

// What the kernel cannot use where it lies is staged on the stack, so one piece of code does the
// arithmetic for every layout and results do not depend on it.
void RunTile(const Kernel& kernel, const Tile& tile, Footprint footprint = Footprint::kSmall);

}  // namespace ascend_kernels::cpu
