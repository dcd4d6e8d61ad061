// What the ways of tiling an elementwise kernel share.
#pragma once

#include <optional>

#include "op_host/axes.h"
#include "op_host/elementwise.h"
#include "op_host/tile_shape.h"
#include "op_host/ub_plan.h"

namespace ascend_kernels::elementwise {

using Loop = Axis<kMaxOperands>;

// GM is fastest in whole, aligned pieces of this size.
constexpr int64_t kPieceBytes = 512;

struct Problem {
  const FormulaShape& formula;
  const ElementwiseOperands& operands;
  const Platform& platform;
  int64_t element_bytes;
  Loop cols;
  std::vector<Loop> outer;

  // Rows of one element, such as the even elements of a tensor. Their strips are an odd number of
  // whole blocks, which need no gaps in UB, so a tile travels as one aligned run.
  bool HasSingleColumn() const { return cols.size == 1; }

  UnitWork Work(int64_t elements) const {
    return {elements, formula.passes, (formula.outputs + formula.inputs) * element_bytes};
  }
};

UbPlan PlanBuffers(const Problem& problem, bool strips, ElementwiseTiling& tiling);

void SetGrid(const Problem& problem, const Loop& rows, const std::vector<Loop>& outer,
             const TileChoice& tile, ElementwiseTiling& tiling);

// One input broadcasts and the rest are dense: see op_kernel/common/spread.h.
std::optional<ElementwiseTiling> TileAsSpread(const Problem& problem);

}  // namespace ascend_kernels::elementwise
