#include <stdexcept>

#include "csrc/ops/declaration.h"
#include "op_kernel/assertion/assertion_launch.h"

namespace ascend_kernels::ops {
namespace {

// Fails if `condition`, one int32, is zero: at once on the CPU, and with a trap on an Ascend chip.
void Assert(Target& target, Tensor condition) {
  if (target.IsCpu()) {
    if (*reinterpret_cast<const int32_t*>(condition.address) != 0) return;
    throw std::runtime_error("assertion: the condition is false");
  }
  AssertionLaunch launch{};
  target.Launch("assertion", launch, {Reads(launch.condition, condition)});
}
ASCEND_OPERATOR(assertion, Assert);

}  // namespace
}  // namespace ascend_kernels::ops
