// GetValue, SetValue and pointers.
#include <cstring>

#include "csrc/simulator/core.h"
#include "csrc/simulator/error.h"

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
  return core;
}

Core& AccessGm(const Call& call, uintptr_t address, int bytes) {
  Core& core = Enter(call);
  if (address % bytes != 0) Fail("the address is not aligned to an element");
  core.Issue(Agent::kS);
  core.recorder->ScalarGmAccess();
  return core;
}

}  // namespace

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
  Core& core = AccessGm(call, address, bytes);
  core.memory->Read(core.hazards, address, bytes);
  uint64_t value = 0;
  std::memcpy(&value, reinterpret_cast<const void*>(address), bytes);
  return value;
}

void SetGmValue(const Call& call, uintptr_t address, int bytes, uint64_t value) {
  Core& core = AccessGm(call, address, bytes);
  if (!core.computes) return;
  core.memory->Write(core.hazards, address, bytes);
  std::memcpy(reinterpret_cast<void*>(address), &value, bytes);
}

}  // namespace ascend_kernels::sim
