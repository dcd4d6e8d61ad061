// The second launch of a sum that cores share.
#pragma once

#include "csrc/ops/target.h"
#include "op_host/sum_parts.h"

namespace ascend_kernels::ops {

// Room for `parts` float32 tensors that lie as `output` does, along a new first axis.
inline TensorView PartsOf(Target& target, Tensor output, int64_t parts, int64_t part_stride) {
  TensorView view = output;
  view.dtype = DType::kFloat32;
  view.address = target.Workspace(DType::kFloat32, {parts, part_stride}).address;
  view.sizes.insert(view.sizes.begin(), parts);
  view.strides.insert(view.strides.begin(), part_stride);
  return view;
}

// Sums `parts` over its first axis, which PartsOf gave it. A second output lies as the first does.
inline void PlanSumParts(Target& target, Tensor output, Tensor parts, OptionalTensor second = {},
                         OptionalTensor second_parts = {}) {
  const SumPartsTiling tiling =
      TileSumParts(output, second ? 2 : 1, parts.sizes[0], parts.strides[0], target.GetPlatform());
  SumPartsLaunch launch{{}, {}, output.dtype, tiling.cores, tiling};
  target.Launch("sum_parts", launch,
                {Writes(launch.outputs[0], output), Writes(launch.outputs[1], second),
                 Reads(launch.parts[0], parts), Reads(launch.parts[1], second_parts)});
}

}  // namespace ascend_kernels::ops
