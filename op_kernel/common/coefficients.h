// Written by tools/fit_kernel_coefficients.py. Highest powers come first, and x^2 is held at
// kLargestSquare unless that is 0.
#pragma once

#include "op_kernel/common/dtype.h"

namespace ascend_kernels {

// Phi(x) = 1 / (1 + exp(x * P(x^2)))
template <DType kType>
struct GeluFit;

// erf(x) = clamp(x * P(x^2) / Q(x^2), -1, 1), where a missing Q is 1
template <DType kType>
struct ErfFit;

// clang-format off

// Uses 3% of the error budget.
template <>
struct GeluFit<DType::kFloat32> {
  static constexpr float kP[] = {
      -3.61418251e-09f,
      2.67012013e-07f,
      -7.94030166e-06f,
      1.10501816e-04f,
      6.61284648e-05f,
      -7.26681650e-02f,
      -1.59576881e+00f,
  };
  static constexpr float kLargestSquare = 0.0f;
};

// Uses 14% of the error budget.
template <>
struct ErfFit<DType::kFloat32> {
  static constexpr float kP[] = {
      1.71161938e+01f,
      4.80058777e+02f,
      3.84254199e+03f,
      1.78084941e+04f,
      6.49213672e+04f,
  };
  static constexpr float kQ[] = {
      1.00000000e+00f,
      1.20763443e+02f,
      1.39742212e+03f,
      9.30749023e+03f,
      3.49603008e+04f,
      5.75350820e+04f,
  };
  static constexpr float kLargestSquare = 16.0f;
};

// Uses 15% of the error budget.
template <>
struct GeluFit<DType::kFloat16> {
  static constexpr float kP[] = {
      -1.68264592e-06f,
      4.82558899e-05f,
      3.39600112e-04f,
      -7.31370300e-02f,
      -1.59557474e+00f,
  };
  static constexpr float kLargestSquare = 0.0f;
};

// Uses 32% of the error budget.
template <>
struct ErfFit<DType::kFloat16> {
  static constexpr float kP[] = {
      7.78297908e-06f,
      -2.32048522e-04f,
      2.98083341e-03f,
      -2.20895056e-02f,
      1.07556410e-01f,
      -3.73779863e-01f,
      1.12819409e+00f,
  };
  static constexpr float kLargestSquare = 0.0f;
};

// Uses 19% of the error budget.
template <>
struct GeluFit<DType::kBFloat16> {
  static constexpr float kP[] = {
      7.65344361e-04f,
      -7.43531808e-02f,
      -1.59500504e+00f,
  };
  static constexpr float kLargestSquare = 36.0f;
};

// Uses 31% of the error budget.
template <>
struct ErfFit<DType::kBFloat16> {
  static constexpr float kP[] = {
      7.91461964e-04f,
      -1.31777041e-02f,
      9.14769098e-02f,
      -3.62986714e-01f,
      1.12692606e+00f,
  };
  static constexpr float kLargestSquare = 0.0f;
};

// clang-format on

}  // namespace ascend_kernels
