#include "csrc/ops/target.h"

#include <stdexcept>
#include <string>

namespace ascend_kernels::ops {

void RequireKernelFor(const char* kernel, DType dtype) {
  if (dtype == DType::kFloat32 || dtype == DType::kFloat16 || dtype == DType::kBFloat16) return;
  const std::string name = dtype == DType::kInt32   ? "int32"
                           : dtype == DType::kInt64 ? "int64"
                                                    : std::to_string(static_cast<uint32_t>(dtype));
  throw std::invalid_argument(std::string(kernel) +
                              ": the kernel takes float32, float16 or bfloat16, got dtype " + name);
}

}  // namespace ascend_kernels::ops
