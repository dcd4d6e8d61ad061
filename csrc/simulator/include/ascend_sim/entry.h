// Lets Python call any kernel entry: what its parameters are, and a function that unpacks them.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

#include "calls.h"

namespace ascend_kernels::sim {

struct Parameter {
  // 'p'ointer, signed 'i'nteger, 'u'nsigned integer, 'b'ool, 'f'loat or 's'truct.
  char kind;
  uint32_t bytes;
};

struct Entry {
  uint32_t parameter_count;
  const Parameter* parameters;
  void (*call)(const void* const* arguments);  // One pointer to the bytes of each.
};

// A compiled file exports `extern "C" const Entry ascend_sim_entries[]`.
inline constexpr char kEntriesSymbol[] = "ascend_sim_entries";

template <typename T>
constexpr char KindOf() {
  static_assert(std::is_trivially_copyable_v<T>,
                "a kernel takes pointers, numbers and POD structs");
  if constexpr (std::is_enum_v<T>) return KindOf<std::underlying_type_t<T>>();
  if (std::is_pointer_v<T>) return 'p';
  if (std::is_same_v<T, bool>) return 'b';
  if (std::is_integral_v<T>) return std::is_signed_v<T> ? 'i' : 'u';
  return std::is_same_v<T, float> ? 'f' : 's';
}

template <auto kKernel, typename Signature = decltype(kKernel)>
struct EntryOf;

template <auto kKernel, typename... Parameters>
struct EntryOf<kKernel, void (*)(Parameters...)> {
  template <size_t... kIndex>
  static void Unpack([[maybe_unused]] const void* const* arguments,
                     std::index_sequence<kIndex...>) {
    kKernel(*static_cast<const Parameters*>(arguments[kIndex])...);
  }

  static void Run(const void* const* arguments) {
    Unpack(arguments, std::index_sequence_for<Parameters...>());
  }

  static constexpr Parameter kParameters[] = {{KindOf<Parameters>(), sizeof(Parameters)}..., {}};
  static constexpr Entry kEntry{sizeof...(Parameters), kParameters, Run};
};

}  // namespace ascend_kernels::sim
