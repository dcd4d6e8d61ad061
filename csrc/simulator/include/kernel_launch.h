// ASCEND_LAUNCH(cores, stream, kernel)(arguments...) stands for kernel<<<cores, nullptr, stream>>>.
// The simulator has no streams: the kernel has finished when the call returns.
#pragma once

#include "ascend_sim/calls.h"

namespace ascend_kernels::sim {

template <typename... Parameters>
auto Launcher(int64_t cores, void* /*stream*/, void (*kernel)(Parameters...)) {
  return [=](Parameters... arguments) { RunOnCores(cores, [&] { kernel(arguments...); }); };
}

}  // namespace ascend_kernels::sim

#define ASCEND_LAUNCH(cores, stream, ...) \
  ::ascend_kernels::sim::Launcher(cores, stream, __VA_ARGS__)
