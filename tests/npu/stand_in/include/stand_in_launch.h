// What a launch becomes under the stand-in compiler (see tools/plain_launches.py): it queues the
// kernel on its stream.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <tuple>

namespace stand_in {

// `core` is what each core runs, once the stream gets that far.
void Launch(uint32_t arch, const void* kernel, uint32_t cores, void* stream,
            std::function<void()> core);

template <typename... Arguments>
struct Call {
  uint32_t cores;
  void* stream;
  std::tuple<Arguments...> arguments;
};

#ifdef __NPU_ARCH__
template <typename... Parameters, typename... Arguments>
void operator<<(void (*kernel)(Parameters...), const Call<Arguments...>& call) {
  Launch(__NPU_ARCH__, reinterpret_cast<const void*>(kernel), call.cores, call.stream,
         [=] { std::apply(kernel, call.arguments); });
}
#endif

}  // namespace stand_in

// The middle value is a pointer, as in the host code that CANN 8.5 generates.
inline auto ConfigureLaunch(uint32_t cores, std::nullptr_t, void* stream) {
  return [=](auto... arguments) {
    return stand_in::Call<decltype(arguments)...>{cores, stream, {arguments...}};
  };
}
