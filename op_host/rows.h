// Tiling for the kernel of the row programs (op_kernel/rows/kernel.h).
#pragma once

#include <vector>

#include "op_host/platform.h"
#include "op_host/row_problem.h"

namespace ascend_kernels::rows {

// A tiling for each launch: one, or two if cores share the parts of a row that is reduced.
std::vector<Tiling> Tile(const Problem& problem, const Platform& platform);

// All that a launch runs, over both visits of a row that is read again.
inline uint32_t FunctionsOf(const Tiling& t) { return t.functions | (t.rereads ? kMap : 0); }

// How many jobs each hold a share of every row of that column sum. One alone writes the output.
int64_t SharesOfSum(const Problem& problem, const Tiling& tiling, uint32_t column);

}  // namespace ascend_kernels::rows
