// GetValue, SetValue and pointers.
#include "csrc/simulator/instructions/scalar_pipe.h"

#include <cstring>

#include "csrc/simulator/checks/error.h"
#include "csrc/simulator/core/launch.h"

namespace ascend_kernels::sim {
namespace {

Core& AccessUb(const Call& call, const View& element, int bytes, Access access) {
  Core& core = Enter(call);
  if (core.options->auto_sync && !core.tracks_hazards) {
    // The flags that auto-sync inserts cost time, so from here on they must be found.
    core.tracks_hazards = true;
    core.Synchronise({Pipe::kMte2, Pipe::kS});
    core.Synchronise({Pipe::kV, Pipe::kS});
  }
  core.Issue(Agent::kS);
  core.Touch("the element", access, element, bytes, bytes);
  core.recorder->ScalarUbAccess();
  core.looks.NoteResult();
  return core;
}

// Other cores may run first, so this comes before the instruction is numbered.
Core& LookAt(const Call& call, Way way, uintptr_t address, int bytes) {
  Core& core = Enter(call);
  core.launch->polling.BeforeRead(core, way, address);
  return AccessGm(call, address, bytes);
}

bool WasInvalidated(const Core& core, uintptr_t address) {
  constexpr uintptr_t kCacheLineBytes = 64;
  const auto first = core.invalidated.lower_bound(address - address % kCacheLineBytes);
  return core.invalidated.count(0) > 0 || (first != core.invalidated.end() && *first <= address);
}

}  // namespace

Core& AccessGm(const Call& call, uintptr_t address, int bytes) {
  Core& core = Enter(call);
  if (address % bytes != 0) Fail("the address is not aligned to an element");
  core.Issue(Agent::kS);
  core.recorder->ScalarGmAccess(core.memory->BaseOf(address), address);
  return core;
}

uintptr_t UbPointer(const Call& call, const View& tensor) {
  Core& core = Enter(call);
  if (tensor.buffer == View::kUnset) Fail("the LocalTensor was never given a buffer");
  return reinterpret_cast<uintptr_t>(core.ub.At(0)) + tensor.address;
}

View UbView(const Call& call, uintptr_t pointer) {
  Core& core = Enter(call);
  return core.buffers.ViewAt(pointer - reinterpret_cast<uintptr_t>(core.ub.At(0)));
}

uint64_t GetValue(const Call& call, const View& element, int bytes) {
  Core& core = AccessUb(call, element, bytes, Access::kRead);
  uint64_t value = 0;
  if (!core.computes) return value;
  // Nothing can follow a value once it is in a C++ variable.
  if (core.ub.FindUndefined(element.address, bytes) >= 0) {
    Fail("UB address %ld was never written, or was computed from UB that never was",
         element.address);
  }
  std::memcpy(&value, core.ub.At(element.address), bytes);
  return value;
}

void SetValue(const Call& call, const View& element, int bytes, uint64_t value) {
  Core& core = AccessUb(call, element, bytes, Access::kWrite);
  if (core.computes) core.ub.Write(element.address, &value, bytes);
}

// This reads even when only timing, since it may well be reading the kernel's tiling.
uint64_t GetGmValue(const Call& call, uintptr_t address, int bytes) {
  Core& core = LookAt(call, Way::kCached, address, bytes);
  if (core.options->starts_with_stale_cache && !WasInvalidated(core, address)) {
    Fail("an earlier kernel may have left this line cached; DataCacheCleanAndInvalid comes first");
  }
  core.memory->Read(core.hazards, address, bytes);
  return core.memory->Load(address, bytes);
}

void SetGmValue(const Call& call, uintptr_t address, int bytes, uint64_t value) {
  Core& core = AccessGm(call, address, bytes);
  core.launch->polling.BeforeWrite(core, address, bytes);
  if (core.computes) core.memory->Write(core.hazards, address, bytes);
  core.memory->Store(address, bytes, value);
}

void CleanCache(const Call& call, uintptr_t address) {
  Core& core = LookAt(call, Way::kInvalidation, address, 1);
  core.invalidated.insert(address);
  if (core.computes) core.memory->CleanCache(core.hazards, address);
}

uint8_t*& SystemWorkspace() { return Running().system_workspace; }

}  // namespace ascend_kernels::sim
