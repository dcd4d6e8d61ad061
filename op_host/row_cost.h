// Estimates a row kernel's time, so that the tiling can rank ways of cutting its rows.
#pragma once

#include "op_host/platform.h"
#include "op_host/row_problem.h"

namespace ascend_kernels::rows {

constexpr double kLaunchCycles = 3100;

// What a launch loads from memory and stores, for each element.
int64_t BytesPerElement(const Problem& problem, const Tiling& tiling);

// Without kLaunchCycles.
double Cycles(const Problem& problem, const Tiling& tiling, const Platform& platform);

}  // namespace ascend_kernels::rows
