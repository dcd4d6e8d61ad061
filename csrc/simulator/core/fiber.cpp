#include "csrc/simulator/core/fiber.h"

#include <sys/mman.h>

#include <new>

namespace ascend_kernels::sim {
namespace {

thread_local Fiber* resumed = nullptr;  // makecontext cannot pass a pointer.

}  // namespace

Fiber::Fiber(std::function<void()> body)
    : body_(std::move(body)),
      stack_(mmap(nullptr, kStackBytes, PROT_READ | PROT_WRITE,
                  MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK, -1, 0)) {
  if (stack_ == MAP_FAILED) throw std::bad_alloc();
  mprotect(stack_, kGuardBytes, PROT_NONE);
  getcontext(&inside_);
  inside_.uc_stack = {stack_, 0, kStackBytes};
  inside_.uc_link = &outside_;
  makecontext(&inside_, Enter, 0);
}

Fiber::~Fiber() { munmap(stack_, kStackBytes); }

void Fiber::Enter() {
  Fiber& fiber = *resumed;
  try {
    fiber.body_();
  } catch (...) {
    fiber.thrown_ = std::current_exception();
  }
}

void Fiber::Resume() {
  resumed = this;
  swapcontext(&outside_, &inside_);
  if (thrown_) std::rethrow_exception(thrown_);
}

void Fiber::Pause() { swapcontext(&inside_, &outside_); }

}  // namespace ascend_kernels::sim
