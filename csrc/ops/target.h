// What a declaration works for: the CPU, where it computes at once, or an Ascend chip, for which
// it only plans. So a refusal (op_host/errors.h) always comes before anything is written.
#pragma once

#include <algorithm>
#include <cstring>
#include <optional>
#include <type_traits>

#include "csrc/ops/plan.h"

namespace ascend_kernels::ops {

using OptionalTensor = const std::optional<TensorView>&;

// Where a draw starts. A plan sees placeholders, which it can only pass on with Takes.
struct Philox {
  uint64_t seed;
  uint64_t counter;  // The generator's offset over 4.
};

// A field of a kernel's arguments, and what each replay puts there.
struct Binding {
  const void* field;
  Role role;
  std::optional<TensorView> tensor;  // Without one the field stays null.
};

inline Binding Reads(uint8_t*& field, OptionalTensor x) { return {&field, Role::kRead, x}; }
inline Binding Writes(uint8_t*& field, OptionalTensor x) { return {&field, Role::kWritten, x}; }
inline Binding Updates(uint8_t*& field, OptionalTensor x) { return {&field, Role::kUpdated, x}; }
inline Binding Scratch(uint8_t*& field, OptionalTensor x) { return {&field, Role::kScratch, x}; }
inline Binding Takes(uint64_t& field, uint64_t of_philox) {
  return {&field, Role::kNumber, TensorView{of_philox, DType::kInt64, {}, {}}};
}

// Throws std::invalid_argument unless ASCEND_EXPORT_KERNEL has an entry for this dtype.
void RequireKernelFor(const char* kernel, DType dtype);

template <typename Arguments, typename = void>
inline constexpr bool kHasDtype = false;
template <typename Arguments>
inline constexpr bool kHasDtype<Arguments, std::void_t<decltype(Arguments::dtype)>> = true;

class Target {
 public:
  explicit Target(int cpu_threads) : threads_(cpu_threads) {}
  Target(const Platform& platform, Plan& plan) : platform_(platform), plan_(&plan) {}

  bool IsCpu() const { return plan_ == nullptr; }
  int Threads() const { return threads_; }

  // The rest is for Ascend chips.
  const Platform& GetPlatform() const { return platform_; }

  uint32_t CoresFor(int64_t shares) const {
    return static_cast<uint32_t>(std::min<int64_t>(shares, platform_.cores));
  }

  // Contiguous and unwritten. It lasts for the launches of one call.
  TensorView Workspace(DType dtype, std::vector<int64_t> sizes) {
    return plan_->AddWorkspace(dtype, std::move(sizes));
  }

  template <typename Arguments>
  void Launch(const char* kernel, const Arguments& arguments, std::vector<Binding> bindings) {
    static_assert(std::is_trivially_copyable_v<Arguments> && alignof(Arguments) == 8);
    if constexpr (kHasDtype<Arguments>) RequireKernelFor(kernel, arguments.dtype);
    std::vector<uint64_t> words(sizeof(Arguments) / 8);
    std::memcpy(words.data(), &arguments, sizeof(Arguments));
    std::vector<Operand> operands;
    for (Binding& binding : bindings) {
      const size_t byte =
          reinterpret_cast<uintptr_t>(binding.field) - reinterpret_cast<uintptr_t>(&arguments);
      if (binding.tensor) operands.push_back({byte / 8, binding.role, std::move(*binding.tensor)});
    }
    plan_->Add(kernel, std::move(words), std::move(operands));
  }

 private:
  int threads_ = 0;
  Platform platform_{};
  Plan* plan_ = nullptr;
};

}  // namespace ascend_kernels::ops
