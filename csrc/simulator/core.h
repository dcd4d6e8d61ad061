// The state of the vector core that is running.
#pragma once

#include <exception>
#include <vector>

#include "csrc/simulator/buffers.h"
#include "csrc/simulator/global_memory.h"
#include "csrc/simulator/hazards.h"
#include "csrc/simulator/simulate.h"
#include "csrc/simulator/unified_buffer.h"

namespace ascend_kernels::sim {

inline constexpr int kEventIds = 8;

constexpr timing::Pipe Timed(Pipe pipe) { return static_cast<timing::Pipe>(pipe); }

struct MaskRegister {
  bool counter = false;  // The low word then counts elements.
  uint64_t words[2] = {~uint64_t{0}, ~uint64_t{0}};
};

// Loads and stores of a register scope, numbered above these, may still be under way.
struct RegisterScope {
  bool open = false;
  Stamp stores_before_loads = 0, stores_before_stores = 0, loads_before_stores = 0;
};

struct Core {
  void Start(const LaunchOptions& launch, GlobalMemory& global, timing::CoreRecorder& timeline,
             int64_t core_index, int64_t core_count);
  void Finish();

  Arch arch() const { return options->chip->platform.arch; }

  // Starts an instruction of the present call.
  void Issue(Agent agent);

  // The instruction last issued accesses the ranges of UB that `for_each` passes to its argument,
  // all within [begin, end). It declares its writes before its reads.
  template <typename ForEach>
  void Touch(const char* role, Access access, int64_t begin, int64_t end, ForEach for_each) {
    if (!tracks_hazards) return;
    const bool close_call = hazards.Find(begin, end, access).has_value();
    for_each([&](int64_t from, int64_t to) {
      if (close_call) Resolve(role, access, from, to);
      hazards.Mark(from, to, access);
    });
  }
  // Checks the bounds too.
  void Touch(const char* role, Access access, const View& view, int64_t bytes,
             int64_t alignment = kBlockBytes);

  void SetFlag(Event event, int32_t id);
  void WaitFlag(Event event, int32_t id);
  void Barrier(Pipe pipe);
  void BarrierAll();
  int32_t FreeEventId(Event event, bool take);
  void ReleaseEventId(Event event, int32_t id);
  // A flag that is set and waited for at once.
  void Synchronise(Event event);

  // The call overwrites the API's scratch area.
  void UseScratch();

  const LaunchOptions* options = nullptr;
  GlobalMemory* memory = nullptr;
  timing::CoreRecorder* recorder = nullptr;
  int64_t index = 0, count = 0;
  bool computes = true;
  bool tracks_hazards = true;
  Call call{};
  std::exception_ptr failure;  // Of a destructor, which could not throw it.

  bool saturates = false;
  MaskRegister mask;
  RegisterScope scope;
  Buffers buffers;
  Hazards hazards;
  UnifiedBuffer ub;

 private:
  struct RaisedFlag {
    Event event;
    int32_t id;
    Clock signal;
    Call set_by;
  };

  void Resolve(const char* role, Access access, int64_t begin, int64_t end);
  bool AutoSync(const Conflict& conflict);
  std::vector<RaisedFlag>::iterator FindFlag(Event event, int32_t id);
  uint8_t& TakenIds(Event event);

  std::vector<RaisedFlag> raised_;
  std::array<uint8_t, kPipes * kPipes> taken_ids_{};
};

inline thread_local Core* running_core = nullptr;

inline Core& Running() {
  Core* core = running_core;
  if (core == nullptr) throw SimulatorError("the Ascend C API was called outside a kernel");
  return *core;
}

// Every API call starts here, so that errors can name it.
inline Core& Enter(const Call& call) {
  Core& core = Running();
  core.call = call;
  return core;
}

}  // namespace ascend_kernels::sim
