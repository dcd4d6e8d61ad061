// How a row kernel divides UB. It follows from the program's declaration.
#pragma once

#include "op_host/platform.h"
#include "op_host/row_problem.h"

namespace ascend_kernels::rows {

// Fills in the tiling's buffers, for its tiles, slots and bands. Returns false if they do not fit.
bool PlaceBuffers(const Problem& problem, const Platform& platform, Tiling& tiling);

}  // namespace ascend_kernels::rows
