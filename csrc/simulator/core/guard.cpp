#include "csrc/simulator/core/guard.h"

#include <signal.h>

#include <chrono>
#include <mutex>

#include "csrc/simulator/checks/error.h"
#include "csrc/simulator/core/core.h"
#include "csrc/simulator/core/fiber.h"
#include "csrc/simulator/core/scoped_pointer.h"

namespace ascend_kernels::sim {
namespace {

using Time = std::chrono::steady_clock;

constexpr auto kPollInterval = std::chrono::milliseconds(50);
constexpr int kFaults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL};

struct Guard {
  explicit Guard(Closure cores)
      : fiber([this, cores] {
          cores();
          ended = true;
        }) {}

  Fiber fiber;
  Time::time_point next_poll = Time::now() + kPollInterval;
  bool ended = false;
  int signal = 0;
  uintptr_t fault_address = 0;
  std::string problem;
};

thread_local Guard* guard = nullptr;  // Only while its fiber runs.
void (*check_interrupt)() = nullptr;

// In place only while some thread simulates, so that others' handlers work as before.
class FaultHandlers {
 public:
  FaultHandlers() {
    // A full stack has no room for a handler.
    thread_local std::vector<char> room(64 * 1024);
    const stack_t stack{room.data(), 0, room.size()};
    sigaltstack(&stack, &previous_stack_);
    const std::lock_guard lock(mutex_);
    if (users_++ > 0) return;
    struct sigaction action = {};
    action.sa_sigaction = OnFault;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK;
    for (int signal : kFaults) sigaction(signal, &action, &previous_[signal]);
  }

  ~FaultHandlers() {
    sigaltstack(&previous_stack_, nullptr);
    const std::lock_guard lock(mutex_);
    if (--users_ > 0) return;
    for (int signal : kFaults) sigaction(signal, &previous_[signal], nullptr);
  }

 private:
  static void OnFault(int signal, siginfo_t* info, void*) {
    if (guard == nullptr) {
      sigaction(signal, &previous_[signal], nullptr);
      raise(signal);
      return;
    }
    guard->signal = signal;
    guard->fault_address = reinterpret_cast<uintptr_t>(info->si_addr);
    guard->fiber.Pause();
  }

  inline static std::mutex mutex_;
  inline static int users_ = 0;
  inline static struct sigaction previous_[NSIG];
  stack_t previous_stack_;
};

std::string DescribeFault(const Guard& stopped, const Core& core) {
  if (stopped.signal == SIGFPE) return "it divides an integer by zero, or the least one by -1";
  if (stopped.signal == SIGILL) return "it reaches a trap, or code whose behaviour is undefined";
  if (core.latest_frame - stopped.fault_address < Fiber::kStackBytes) return kStackOverflow;
  return "it follows a pointer that is in no tensor";
}

}  // namespace

void SetInterruptCheck(void (*check)()) { check_interrupt = check; }

void RunGuarded(Closure cores) {
  const FaultHandlers handlers;
  Guard state(cores);
  for (;;) {
    {
      const ScopedPointer running(guard, &state);
      state.fiber.Resume();
    }
    if (state.ended) return;
    if (state.signal != 0 || !state.problem.empty()) break;
    const ScopedPointer<Core> outside(running_core, nullptr);
    if (check_interrupt != nullptr) check_interrupt();
    state.next_poll = Time::now() + kPollInterval;
  }
  const Core& core = Running();
  const std::string place =
      core.call.name ? "after " + Describe(core.call) : "before its first Ascend C call";
  throw SimulatorError(
      Format("kernel %s, core %ld, %s: ", core.options->kernel.c_str(), core.index, place.c_str()) +
      (state.signal != 0 ? DescribeFault(state, core) : state.problem));
}

void PollGuard() {
  if (Time::now() >= guard->next_poll) guard->fiber.Pause();
}

void Abandon(std::string problem) {
  guard->problem = std::move(problem);
  for (;;) guard->fiber.Pause();
}

}  // namespace ascend_kernels::sim
