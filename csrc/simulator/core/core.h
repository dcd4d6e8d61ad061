// The state of the vector core that is running.
#pragma once

#include <exception>
#include <optional>
#include <set>
#include <vector>

#include "csrc/simulator/checks/global_memory.h"
#include "csrc/simulator/checks/hazards.h"
#include "csrc/simulator/core/buffers.h"
#include "csrc/simulator/core/looks.h"
#include "csrc/simulator/core/simulate.h"
#include "csrc/simulator/core/unified_buffer.h"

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

class Launch;

struct Core {
  struct Result {
    uint64_t bits = 0;
    Stamp stamp = 0;
    bool undefined = true;
  };
  struct Atomic {
    Op op = Op::kCopy;
    Type type = Type::kF32;
  };

  struct Comparison {
    uint8_t bits[16] = {}, undefined[16] = {};
    bool made = false;
  };

  explicit Core(InstructionLog& log) : hazards(log) {}
  void Start(Launch& owner, const LaunchOptions& chosen, GlobalMemory& global,
             timing::CoreRecorder& timeline, int64_t core_index, int64_t core_count);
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

  bool IsVectorRead(Access access) const { return access == Access::kRead && issued == Agent::kV; }

  void SetFlag(Event event, int32_t id);
  void WaitFlag(Event event, int32_t id);
  void Barrier(Pipe pipe);
  void BarrierAll();
  int32_t FreeEventId(Event event, bool take);
  void ReleaseEventId(Event event, int32_t id);
  // A flag that is set and waited for at once.
  void Synchronise(Event event);
  // A flag is one bit, so it may be set again only once the last wait has taken it down. The ids
  // that queues take and give back are left to CANN.
  void CheckFlagIsDown(Event event, int32_t id) const;
  void NoteWait(Event event, int32_t id);

  // The call overwrites the API's scratch area.
  void UseScratch();

  // Of the instruction last issued.
  void SetResult(ResultRegister which, uint64_t bits, bool undefined) {
    results[static_cast<int>(which)] = {bits, hazards.now(), undefined};
  }

  Launch* launch = nullptr;
  const LaunchOptions* options = nullptr;
  GlobalMemory* memory = nullptr;
  timing::CoreRecorder* recorder = nullptr;
  int64_t index = 0, count = 0;
  bool computes = true;
  bool tracks_hazards = true;
  Call call{};
  Agent issued = Agent::kS;
  uint32_t uncharged_blocks = 0;  // Of kernel code, since its last call or comparison.
  uint32_t blocks = 0;
  uintptr_t first_frame = 0;   // The one that called the kernel.
  uintptr_t latest_frame = 0;  // Where its stack ended when the latest block began.
  std::exception_ptr failure;  // Of a destructor, which could not throw it.

  bool saturates = false;
  Clock saturable{};  // By pipe, the latest instruction whose result depends on that.
  MaskRegister mask;
  Atomic atomic;
  Comparison comparison;
  std::optional<float> cast_scale;
  std::optional<uint64_t> pad_value;
  Looks looks;
  Stamp fenced = 0;                 // The latest DataSyncBarrier.
  std::array<Result, 3> results;    // By ResultRegister.
  std::set<uintptr_t> invalidated;  // Each up to the end of its cache line; 0 for every line.
  uint8_t* system_workspace = nullptr;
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

  std::vector<RaisedFlag> raised_;
  // These two are by event.
  std::array<uint8_t, kPipes * kPipes> taken_ids_{};
  std::array<std::array<Stamp, kEventIds>, kPipes * kPipes> latest_waits_{};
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
  core.uncharged_blocks = 0;
  return core;
}

}  // namespace ascend_kernels::sim
