#include "csrc/simulator/simulate.h"

#include <algorithm>
#include <memory>

#include "csrc/simulator/core.h"
#include "csrc/simulator/error.h"

namespace ascend_kernels::sim {
namespace {

constexpr int64_t kMostCores = 65535;

struct Simulation {
  const LaunchOptions& options;
  Core& core;
  GlobalMemory memory;
  std::vector<LaunchResult> results;
};

thread_local Simulation* current_simulation = nullptr;

template <typename T>
class ScopedPointer {
 public:
  ScopedPointer(T*& pointer, T* value) : pointer_(pointer) { pointer = value; }
  ~ScopedPointer() { pointer_ = nullptr; }

 private:
  T*& pointer_;
};

[[noreturn]] void FailLaunch(const LaunchOptions& options, const std::string& problem) {
  throw SimulatorError("kernel " + options.kernel + ": " + problem);
}

}  // namespace

std::vector<LaunchResult> Simulate(const LaunchOptions& options, Closure host) {
  if (current_simulation != nullptr) FailLaunch(options, "this thread is simulating already");
  // Kept between launches: most of a core is tables that never need clearing.
  thread_local const auto core = std::make_unique<Core>();
  core->hazards.RecycleStamps();
  Simulation simulation{options, *core, {options.regions, !options.timing_only}, {}};
  const ScopedPointer scope(current_simulation, &simulation);
  host();
  const std::string unwritten = simulation.memory.DescribeUnwritten();
  if (!unwritten.empty()) FailLaunch(options, unwritten);
  return std::move(simulation.results);
}

void RunOnCores(int64_t cores, Closure kernel) {
  if (current_simulation == nullptr) throw SimulatorError("a kernel was launched outside Simulate");
  auto& [options, core, memory, results] = *current_simulation;
  if (cores < 1 || cores > kMostCores) {
    FailLaunch(options, Format("a launch needs 1 to %ld cores, got %ld", kMostCores, cores));
  }
  timing::Recorder recorder(options.chip->timing, cores);
  const ScopedPointer scope(running_core, &core);
  int64_t ub_bytes = 0;
  for (int64_t index = 0; index < cores; ++index) {
    core.Start(options, memory, recorder.Core(index), index, cores);
    kernel();
    core.Finish();
    ub_bytes = std::max(ub_bytes, core.buffers.peak_bytes());
  }
  results.push_back(
      {static_cast<uint32_t>(cores), static_cast<uint32_t>(ub_bytes), recorder.Finish()});
}

}  // namespace ascend_kernels::sim
