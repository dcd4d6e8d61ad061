#include "op_kernel/clamped_swiglu/clamped_swiglu.h"

#include <cmath>

#include "csrc/ops/elementwise.h"

namespace ascend_kernels::ops {
namespace {

// A float32 is at most x exactly where it is at most this, for x above 0.
float RoundedDown(double x) {
  if (std::isinf(x)) return kInfinity;
  const auto nearest = static_cast<float>(std::min<double>(x, kLargestFloat));
  return nearest > x ? std::nextafter(nearest, 0.0f) : nearest;
}

// In the order of AnyClampedFormula::Option.
FormulaOptions OptionsOf(double limit, double alpha, double up_offset) {
  // The kernels know which tail is flat, and where it starts, only for such an alpha.
  if (alpha < 1e-6 || alpha > 1e6) {
    throw UnsupportedError("the kernels take an alpha from 1e-6 to 1e6");
  }
  const float bound = RoundedDown(limit), offset = static_cast<float>(up_offset);
  return {{bound, -bound, static_cast<float>(-alpha), static_cast<float>(-kSiluFlat / alpha),
           offset, static_cast<float>(up_offset - offset)}};
}

Halves Split(Tensor x, bool interleaved) {
  if (!interleaved) return GateAndUp(x, -1, /*gate_is_left=*/true);
  return {x.EveryOther(x.Rank() - 1, false), x.EveryOther(x.Rank() - 1, true)};
}

void Separate(Target& target, Tensor out, Tensor gate, Tensor up, double limit, double alpha,
              double up_offset) {
  MapWith<ClampedSiluMul>(target, "clamped_silu_mul", OptionsOf(limit, alpha, up_offset), out, gate,
                          up);
}
ASCEND_OPERATOR(clamped_silu_mul, Separate);

void SeparateGradient(Target& target, Tensor dgate, Tensor dup, Tensor grad, Tensor gate, Tensor up,
                      double limit, double alpha, double up_offset) {
  MapWith<ClampedSiluMulGrad>(target, "clamped_silu_mul_grad", OptionsOf(limit, alpha, up_offset),
                              dgate, dup, gate, up, grad);
}
ASCEND_OPERATOR(clamped_silu_mul_grad, SeparateGradient);

void Packed(Target& target, Tensor out, Tensor x, double limit, double alpha, double up_offset,
            bool interleaved) {
  const auto [gate, up] = Split(x, interleaved);
  Separate(target, out, gate, up, limit, alpha, up_offset);
}
ASCEND_OPERATOR(clamped_swiglu, Packed);

void PackedGradient(Target& target, Tensor dx, Tensor grad, Tensor x, double limit, double alpha,
                    double up_offset, bool interleaved) {
  const auto [dgate, dup] = Split(dx, interleaved);
  const auto [gate, up] = Split(x, interleaved);
  SeparateGradient(target, dgate, dup, grad, gate, up, limit, alpha, up_offset);
}
ASCEND_OPERATOR(clamped_swiglu_grad, PackedGradient);

}  // namespace
}  // namespace ascend_kernels::ops
