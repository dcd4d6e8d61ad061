#include "csrc/cpu/parallel.h"

#include <dlfcn.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <system_error>
#include <thread>
#include <vector>

namespace ascend_kernels::cpu {
namespace {

// The least work that repays waking a thread, and starting one.
constexpr int64_t kElementsPerWorker = 1 << 14;
constexpr int64_t kElementsPerNewThread = 1 << 18;

// GOMP_parallel, which the OpenMP runtimes of GCC, LLVM and Intel all export.
using RunTeam = void (*)(void (*work)(void*), void* job, unsigned threads, unsigned flags);

// Torch's OpenMP workers spin for a while after each of its operators, so threads of our own would
// compete with them for the cores. We borrow them instead, from whichever runtime torch loaded.
RunTeam FindTorchTeam() {
  void* torch = dlopen("libtorch_cpu.so", RTLD_LAZY | RTLD_NOLOAD);
  return torch == nullptr ? nullptr : reinterpret_cast<RunTeam>(dlsym(torch, "GOMP_parallel"));
}

// In a forked child, libgomp waits for ever for workers that were not copied.
std::atomic<bool> forked{false};
[[maybe_unused]] const int kForkHandler = pthread_atfork(nullptr, nullptr, [] { forked = true; });

struct Job {
  const std::function<void(int64_t, int64_t)>& body;
  int64_t count;
  int64_t parts;
  std::atomic<int64_t> next{0};
};

// Parts are claimed, not assigned, so a team of any size finishes the job.
void Work(void* argument) {
  Job& job = *static_cast<Job*>(argument);
  for (int64_t part = job.next++; part < job.parts; part = job.next++) {
    job.body(job.count * part / job.parts, job.count * (part + 1) / job.parts);
  }
}

void RunOnNewThreads(Job& job) {
  std::vector<std::thread> helpers;
  try {
    for (int64_t part = 1; part < job.parts; ++part) helpers.emplace_back(Work, &job);
  } catch (const std::system_error&) {
    // The threads that did start share the work.
  }
  Work(&job);
  for (std::thread& helper : helpers) helper.join();
}

}  // namespace

void ParallelFor(int64_t count, int64_t elements, int threads,
                 const std::function<void(int64_t, int64_t)>& body) {
  static const RunTeam torch_team = FindTorchTeam();
  const bool borrow = torch_team != nullptr && !forked;
  const int64_t worthwhile = elements / (borrow ? kElementsPerWorker : kElementsPerNewThread);
  Job job{body, count, std::min({count, worthwhile, int64_t{threads}})};
  if (job.parts <= 1) {
    body(0, count);
  } else if (borrow) {
    // Always the whole team: libgomp ends the workers that a smaller one leaves out.
    torch_team(Work, &job, threads, 0);
  } else {
    RunOnNewThreads(job);
  }
}

}  // namespace ascend_kernels::cpu
