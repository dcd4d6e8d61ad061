// The stand-in compiler turns `kernel<<<cores, 0, stream>>>(arguments...)` into
// `kernel << Configure(cores, 0, stream)(arguments...)`, which queues the kernel on that stream.
#pragma once

#include <cstdint>
#include <functional>
#include <tuple>

namespace stand_in {

// `core` is what each core runs, once the stream gets that far.
void Launch(uint32_t arch, uint32_t cores, void* stream, std::function<void()> core);

template <typename... Arguments>
struct Call {
  uint32_t cores;
  void* stream;
  std::tuple<Arguments...> arguments;
};

inline auto Configure(uint32_t cores, uint32_t /*dynamic_ub_bytes*/, void* stream) {
  return [=](auto... arguments) {
    return Call<decltype(arguments)...>{cores, stream, {arguments...}};
  };
}

#ifdef __NPU_ARCH__
template <typename... Parameters, typename... Arguments>
void operator<<(void (*kernel)(Parameters...), const Call<Arguments...>& call) {
  Launch(__NPU_ARCH__, call.cores, call.stream, [=] { std::apply(kernel, call.arguments); });
}
#endif

}  // namespace stand_in
