// The launches of a call, tiled once and replayed for every call with the same layouts.
//
// While a plan is made, each address is a placeholder: the number of the argument that it points
// into, and a distance from that argument's first element. So tiling cannot depend on where a
// tensor lies, only on how tensors that overlap lie to each other.
#pragma once

#include <array>
#include <vector>

#include "csrc/ops/device.h"

namespace ascend_kernels::ops {

// What placeholders can stand for: the outputs and arguments, then workspaces, then a generator.
constexpr size_t kMaxParameters = 24;
constexpr size_t kMaxWorkspaces = 8;
constexpr size_t kSeedSource = kMaxParameters + kMaxWorkspaces;
constexpr size_t kCounterSource = kSeedSource + 1;
using Sources = std::array<uint64_t, kCounterSource + 1>;

constexpr int kDistanceBits = 56;
constexpr uint64_t Placeholder(size_t source) {
  return uint64_t{2 * source + 3} << (kDistanceBits - 1);  // The middle of that source's range.
}

class Plan {
 public:
  // Its tensors' addresses must be placeholders.
  void Add(const char* kernel, std::vector<uint64_t> arguments, std::vector<Operand> operands);
  TensorView AddWorkspace(DType dtype, std::vector<int64_t> sizes);

  // Each must be allocated for every replay, as source kMaxParameters + its index.
  const std::vector<TensorView>& Workspaces() const { return workspaces_; }
  void Replay(Device& device, const Sources& sources) const;

 private:
  struct Step {
    const char* kernel;
    std::vector<uint64_t> arguments;
    std::vector<Operand> operands;
  };

  std::vector<Step> steps_;
  std::vector<TensorView> workspaces_;
};

}  // namespace ascend_kernels::ops
