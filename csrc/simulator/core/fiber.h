// A function with a stack of its own, which can pause and go on later on the same thread.
#pragma once

#include <ucontext.h>

#include <exception>
#include <functional>

namespace ascend_kernels::sim {

// One that is destroyed while paused is not unwound, so its frames must own nothing.
class Fiber {
 public:
  static constexpr size_t kStackBytes = 1024 * 1024;
  static constexpr size_t kGuardBytes = 64 * 1024;  // Of those, at the end. To touch them faults.

  explicit Fiber(std::function<void()> body);
  ~Fiber();
  Fiber(const Fiber&) = delete;
  Fiber& operator=(const Fiber&) = delete;

  // Runs the body until it pauses or ends, and throws what it threw.
  void Resume();
  void Pause();  // From within the body.

 private:
  static void Enter();

  std::function<void()> body_;
  void* stack_;
  ucontext_t inside_, outside_;
  std::exception_ptr thrown_;
};

}  // namespace ascend_kernels::sim
