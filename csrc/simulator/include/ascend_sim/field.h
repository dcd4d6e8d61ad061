// Narrow integers that remember what they were given. C++ wraps 256 repeats to 0 without a word;
// these keep the value, so that the call which uses it can report it.
#pragma once

#include "language.h"

namespace AscendC::detail {

// A member of a parameter struct.
template <typename T>
struct Field {
  static constexpr int64_t kMost = static_cast<int64_t>(static_cast<T>(-1));

  int64_t value;

  constexpr operator T() const { return static_cast<T>(value); }
  constexpr Field& operator=(int64_t other) {
    value = other;
    return *this;
  }
  constexpr Field& operator+=(int64_t other) { return *this = value + other; }
  constexpr Field& operator-=(int64_t other) { return *this = value - other; }
  constexpr Field& operator*=(int64_t other) { return *this = value * other; }
  constexpr Field& operator/=(int64_t other) { return *this = value / other; }

  int64_t Checked(const sim::Call& call, const char* name, int64_t most = kMost) const {
    return sim::InRange(call, name, value, 0, most);
  }
};

// A parameter of a call.
template <typename T>
struct Argument : Field<T> {
  template <typename U, typename = std::enable_if_t<std::is_convertible_v<U, T>>>
  constexpr Argument(const U& given) : Field<T>{static_cast<int64_t>(given)} {}
};

using Count = Argument<uint32_t>;
using Repeats = Argument<uint8_t>;

}  // namespace AscendC::detail
