// Estimates a row kernel's time, so that the tiling can rank ways of cutting its rows.
#pragma once

#include "op_host/platform.h"
#include "op_host/row_problem.h"

namespace ascend_kernels::rows {

// On one core. Over half of it is spent in fetching the kernel's code.
constexpr double kLaunchCycles = 7000;

// What a launch loads from memory and stores, for each element.
int64_t BytesPerElement(const Problem& problem, const Tiling& tiling);

// Far more roughly than Cycles, and before the rows are cut: what one core would take for them all.
double WorkCycles(const Problem& problem, const Tiling& described);

// Of the whole launch that adds up `shares` shares of a column sum.
double SumCycles(int64_t shares, int64_t cols, const Platform& platform);

// Without kLaunchCycles.
double Cycles(const Problem& problem, const Tiling& tiling, const Platform& platform);

}  // namespace ascend_kernels::rows
