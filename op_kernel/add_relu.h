// max(x + y, 0) and its gradient. The hardware's ReLU propagates NaN, as torch's does.
#pragma once

#include "op_kernel/add_relu_tiling.h"
#include "op_kernel/common/elementwise.h"

namespace ascend_kernels {

struct AddRelu {
  static constexpr FormulaShape kShape = kAddReluShape;

  static ASCEND_FORMULA void Apply(Values& v, lanes::Extent& n) {
    lanes::AddRelu(v.out0, v.in0, v.in1, n);
  }
};

struct AddReluGrad {
  static constexpr FormulaShape kShape = kAddReluGradShape;

  static ASCEND_FORMULA void Apply(Values& v, lanes::Extent& n) {
    lanes::Floats &grad = v.in0, &result = v.in1;
    lanes::ZeroWhereNotPositive(v.out0, grad, result, v.temp0, n);
  }
};

}  // namespace ascend_kernels
