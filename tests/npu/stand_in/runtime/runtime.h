// What the parts of the stand-in ACL runtime share. Device memory is host memory, and a stream
// runs its work only when something waits for it, so a missing wait always shows.
#pragma once

#include <acl/acl.h>

#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

namespace stand_in {

inline constexpr int kDevices = 2;

struct Chip {
  const char* soc;
  uint32_t cores;
  uint64_t ub_bytes;
  uint64_t l2_bytes;
};
// The one that STAND_IN_SOC names; by default an Ascend910B3.
const Chip& CurrentChip();
// The calling thread's.
int CurrentDevice();

// Makes `error` the calling thread's last error, and returns it.
aclError Fail(aclError error);
// As with torch_npu's streams, which stop on failure, a device's first failure is final: its
// pending work is dropped, and every later task and wait gives that error.
void FailDevice(int device, aclError error, std::string message);
// Fails with that error, if the device has one.
aclError CheckDevice(int device);

// As on the 910B and the 310P, each stream numbers its own tasks, and so does each capture.
class TaskNumbers {
 public:
  TaskNumbers();
  // Makes the next number the calling thread's last task.
  void Take();

 private:
  uint32_t stream_id_, next_task_id_ = 0;
};

// The size of each allocation, by address.
std::map<uintptr_t, size_t> DeviceMemory();

// Refuses a stream of another device than the current one. If `work` throws, the device fails.
aclError Submit(aclrtStream stream, std::function<void()> work);
aclError FinishDevice(int device);

bool IsCaptured(aclrtStream stream);
// Adds `work` to the graph that the stream is being captured into, if there is one.
bool Capture(aclrtStream stream, const std::function<void()>& work);
// For a call that makes the host wait. While a graph is being captured, that fails and spoils the
// graph, unless the thread is in relaxed mode and the call does not wait for captured work.
aclError RefuseUnderCapture(bool waits_for_captured_work);

}  // namespace stand_in
