// The element types that every operator takes. Shared by host and device code.
#pragma once

#include <cstdint>

namespace ascend_kernels {

enum class DType : uint32_t { kFloat32, kFloat16, kBFloat16 };

}  // namespace ascend_kernels
