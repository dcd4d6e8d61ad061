// The places in global memory that one core has been to. A core can wait for another only by
// reading some place again, so that is what marks a wait, whatever the loop around it is like.
#pragma once

#include <cstdint>
#include <unordered_map>

namespace ascend_kernels::sim {

// How a core comes to a place. Dropping a cached line counts, since a raw pointer may read it next.
enum class Way : uint8_t { kUncached, kCached, kInvalidation, kCopy, kWrite };

struct Look {
  bool first = false;
  bool repeated = false;  // The scalar pipe could have acted on the look before, and looks again.
  bool idle = false;      // It is repeated, and the core has been to no new place in between.
  // For how many rounds the kernel's comparisons between these looks have had the same operands.
  // That never happens in a loop that counts towards a bound.
  int64_t alike = 0;
};

class Looks {
 public:
  void NoteComparison(uint64_t a, uint64_t b) { compared_ += (a * kMixer + b) * (a ^ kMixer); }
  // The scalar pipe has waited for another pipe or read UB, so it may know what a copy brought.
  void NoteResult() { ++results_; }

  Look Add(Way way, uintptr_t address) {
    const auto [found, first] = places_.try_emplace(address << 3 | static_cast<int>(way));
    Place& place = found->second;
    const bool repeated = !first && (way != Way::kCopy || place.results != results_);
    const uint64_t change = compared_ - place.compared;
    const Look look{first, repeated, repeated && place.known == places_.size(),
                    repeated && change == place.change ? place.alike + 1 : 0};
    if (first || repeated) place = {compared_, change, results_, places_.size(), look.alike};
    return look;
  }

  // Its uncached reads also see writes that are so much later than its own time.
  double patience_ns = 0;
  // The simulator's work for this core: what the recorder misses, and what has been counted.
  double other_effort = 0, counted_effort = 0;

 private:
  static constexpr uint64_t kMixer = 0x9E3779B97F4A7C15;

  // As things stood at the latest look.
  struct Place {
    uint64_t compared = 0, change = 0, results = 0;
    size_t known = 0;
    int64_t alike = 0;
  };

  std::unordered_map<uintptr_t, Place> places_;
  uint64_t compared_ = 0;  // A running checksum of every comparison's operands.
  uint64_t results_ = 0;
};

}  // namespace ascend_kernels::sim
