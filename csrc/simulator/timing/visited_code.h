// Which places in a kernel's code a core has reached, and so has in its instruction cache.
#pragma once

#include <array>
#include <cstdint>
#include <unordered_set>

namespace ascend_kernels::timing {

// The Ascend compiler inlines every function, so a helper that is called from two places is there
// twice. A place is therefore named by all the calls that lead to it on the host's stack. That
// also makes their number independent of what the host's compiler inlines.
class VisitedCode {
 public:
  // Calls from this frame outwards are no part of the kernel.
  void StartAt(uintptr_t frame) { outermost_ = frame; }

  // True if the caller is at a place that the core has not reached before.
  __attribute__((always_inline)) bool IsAtNewPlace() {
    uint64_t place = 0;
    auto* frame = static_cast<const Frame*>(__builtin_frame_address(0));
    // Code that keeps no frame pointer breaks the chain, so each link must stay within the stack.
    uintptr_t inner = 0;
    for (int depth = 0; depth < kDeepest && IsBetween(inner, frame);
         ++depth, frame = frame->caller) {
      place = (place + frame->return_address) * kMixer;
      place ^= place >> 32;
      inner = reinterpret_cast<uintptr_t>(frame);
    }
    uint64_t& recent = recent_[place % recent_.size()];
    if (recent == place) return false;
    recent = place;
    return places_.insert(place).second;
  }

  uint64_t places() const { return places_.size(); }

 private:
  // As x86-64 and AArch64 both lay it out.
  struct Frame {
    const Frame* caller;
    uint64_t return_address;
  };
  static constexpr int kDeepest = 64;  // Only a recursion goes deeper, and it has no new code.
  static constexpr uint64_t kMixer = 0x9E3779B97F4A7C15;

  bool IsBetween(uintptr_t inner, const Frame* frame) const {
    const auto address = reinterpret_cast<uintptr_t>(frame);
    return inner < address && address < outermost_;
  }

  uintptr_t outermost_ = 0;
  std::array<uint64_t, 256> recent_{};  // Spares most calls the slower look at `places_`.
  std::unordered_set<uint64_t> places_;
};

}  // namespace ascend_kernels::timing
