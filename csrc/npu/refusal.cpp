#include "csrc/npu/refusal.h"

#include <cstdio>
#include <cstdlib>
#include <utility>

namespace ascend_kernels {
namespace {

// aclrtGetThreadLastTaskId gives only the first half, and on the 910B and the 310P each stream
// numbers its own tasks, so two tasks in a row can have the same number.
std::pair<uint32_t, uint32_t> LastTask() {
  uint32_t task = 0, stream = 0;
  rtGetTaskIdAndStreamID(&task, &stream);
  return {task, stream};
}

// torch_npu's streams stop on failure, and from then on every call that names one fails.
bool HasFailed(aclrtStream stream) {
  aclrtStreamStatus status{};
  const aclError error = aclrtStreamQuery(stream, &status);
  return error != ACL_SUCCESS && error != ACL_ERROR_RT_STREAM_CAPTURED;
}

}  // namespace

// The thread's last error cannot tell: it may be an old one, and some refusals do not set it.
bool TryLaunch(LaunchFunction launch, const void* arguments, aclrtStream stream) {
  const auto before = LastTask();
  launch(arguments, stream);
  return LastTask() != before;
}

aclError RefusalCode() {
  const aclError error = aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL);
  return error == ACL_SUCCESS ? ACL_ERROR_RT_INTERNAL_ERROR : error;
}

aclError StopDevice(const std::string& refused, int8_t device, aclrtStream stream,
                    LaunchFunction trap) {
  const aclError error = RefusalCode();
  // The cause is then an earlier fault, which torch_npu reports and may recover from.
  if (HasFailed(stream)) return error;
  std::fprintf(stderr,
               "ascend_kernels: the runtime refused to launch %s on npu:%d (error %d). Stopping "
               "that device's work, so that nothing reads the unwritten outputs.\n",
               refused.c_str(), device, error);
  // A graph that is being captured takes the trap too, and then fails when it is replayed.
  if (TryLaunch(trap, nullptr, stream)) return ACL_SUCCESS;
  // This needs no launch. It is what torch_npu's stop_device calls; the 310P lacks it.
  if (aclrtDeviceTaskAbort(device, /*no timeout*/ 0) == ACL_SUCCESS) return error;
  std::fputs("ascend_kernels: the device cannot be stopped, so the process ends.\n", stderr);
  std::abort();
}

}  // namespace ascend_kernels
