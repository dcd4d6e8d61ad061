// Rotary embedding on the CPU. Results do not depend on the layout or on `threads`.
#pragma once

#include <optional>

#include "csrc/cpu/kernel.h"
#include "op_host/tensor_view.h"

namespace ascend_kernels::cpu {

struct RotaryKernels {
  Kernel rotate[2][2][2];  // [float32 tables][interleave][transpose]
  Kernel table_sums[2];    // [interleave]
  Kernel narrow;           // From float32.
};

// Channels past the tables' width are copied. With `transpose`, x is a gradient and out is dx.
void Rotary(Tensor out, Tensor x, Tensor cos, Tensor sin, bool interleave, bool transpose,
            int threads);
void RotaryTableGrad(Tensor dcos, Tensor dsin, Tensor grad, Tensor x, bool interleave, int threads);

// A tensor, and where its turned channels go. That may be the tensor itself.
struct Turn {
  TensorView out, x;
};

// With the row of `cache` that each token's position picks.
void RotaryCached(const Turn& q, const std::optional<Turn>& k, Tensor positions, Tensor cache,
                  bool interleave, int threads);

}  // namespace ascend_kernels::cpu
