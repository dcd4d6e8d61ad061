// Tries ways of cutting a launch's rows into bands, tiles, parts and pieces.
#pragma once

#include <limits>

#include "op_host/platform.h"
#include "op_host/row_problem.h"

namespace ascend_kernels::rows {

struct Choice {
  Tiling tiling{};
  double cycles = std::numeric_limits<double>::infinity();  // So long as nothing fits UB.
};

// Completes `described` in the way that should finish soonest. If its `part_cols` is 0, that is
// chosen too. With `shares_rows`, each part of a row is another job's.
Choice BestCuts(const Problem& problem, const Platform& platform, const Tiling& described,
                bool shares_rows);

}  // namespace ascend_kernels::rows
