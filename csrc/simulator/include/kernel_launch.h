// Launches from host code. The simulator has no streams: the kernel has finished when they return.
#pragma once

#include <cstddef>
#include <tuple>

#include "ascend_sim/calls.h"

namespace ascend_kernels::sim {

template <typename... Parameters>
auto Launcher(int64_t cores, void* /*stream*/, void (*kernel)(Parameters...)) {
  return [=](Parameters... arguments) { RunOnCores(cores, [&] { kernel(arguments...); }); };
}

template <typename... Arguments>
struct PendingLaunch {
  uint32_t cores;
  std::tuple<Arguments...> arguments;
};

// What older Ascend compilers allow unless --cce-aicore-input-parameter-size says otherwise.
constexpr size_t kMostArgumentBytes = 1536;

// Each parameter is counted in whole 8-byte words, which covers any padding between them. Three
// more are left for the addresses that CANN's launch code may add.
template <typename... Parameters>
constexpr size_t kArgumentBytes = 8 * (3 + ... + ((sizeof(Parameters) + 7) / 8));

// Every build compiles each of the package's launches through this, beside CANN too.
template <typename... Parameters, typename... Arguments>
void operator<<(void (*kernel)(Parameters...), const PendingLaunch<Arguments...>& launch) {
  static_assert(kArgumentBytes<Parameters...> <= kMostArgumentBytes,
                "a kernel's arguments must fit 1,536 bytes");
  std::apply(Launcher(launch.cores, nullptr, kernel), launch.arguments);
}

}  // namespace ascend_kernels::sim

// ASCEND_LAUNCH(cores, stream, kernel)(arguments...) stands for kernel<<<cores, nullptr, stream>>>.
#define ASCEND_LAUNCH(cores, stream, ...) \
  ::ascend_kernels::sim::Launcher(cores, stream, __VA_ARGS__)

// The package's kernels use the real spelling, which tools/plain_launches.py turns into this call.
#define ASCEND_RESERVED nullptr
inline auto ConfigureLaunch(uint32_t cores, std::nullptr_t, void* /*stream*/) {
  return [cores](auto... arguments) {
    return ascend_kernels::sim::PendingLaunch<decltype(arguments)...>{cores, {arguments...}};
  };
}
