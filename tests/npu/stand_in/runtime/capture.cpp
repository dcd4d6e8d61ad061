// Graph capture and replay, on one stream at a time. A graph keeps the addresses and arguments
// that it was captured with.
#include <mutex>
#include <utility>

#include "runtime.h"

namespace stand_in {
namespace {

struct Graph {
  aclrtStream stream;
  aclmdlRICaptureMode mode;
  bool spoiled = false;
  std::vector<std::function<void()>> work = {};
  TaskNumbers numbers = {};
};

std::recursive_mutex mutex;
Graph* capturing = nullptr;
thread_local aclmdlRICaptureMode thread_mode = ACL_MODEL_RI_CAPTURE_MODE_GLOBAL;

}  // namespace

bool IsCaptured(aclrtStream stream) {
  const std::lock_guard lock(mutex);
  return capturing != nullptr && capturing->stream == stream;
}

bool Capture(aclrtStream stream, const std::function<void()>& work) {
  const std::lock_guard lock(mutex);
  if (!IsCaptured(stream)) return false;
  capturing->work.push_back(work);
  capturing->numbers.Take();
  return true;
}

aclError RefuseUnderCapture(bool waits_for_captured_work) {
  const std::lock_guard lock(mutex);
  if (capturing == nullptr) return ACL_SUCCESS;
  const bool relaxed = thread_mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED ||
                       capturing->mode == ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
  if (relaxed && !waits_for_captured_work) return ACL_SUCCESS;
  capturing->spoiled = true;
  return Fail(waits_for_captured_work ? ACL_ERROR_RT_STREAM_CAPTURED
                                      : ACL_ERROR_RT_CAPTURE_MODE_NOT_SUPPORT);
}

extern "C" {

aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode) {
  std::swap(*mode, thread_mode);
  return ACL_SUCCESS;
}

aclError aclmdlRICaptureBegin(aclrtStream stream, aclmdlRICaptureMode mode) {
  const std::lock_guard lock(mutex);
  if (capturing != nullptr) return Fail(ACL_ERROR_STREAM_CAPTURE_CONFLICT);
  capturing = new Graph{stream, mode};
  return ACL_SUCCESS;
}

aclError aclmdlRICaptureGetInfo(aclrtStream stream, aclmdlRICaptureStatus* status,
                                aclmdlRI* graph) {
  const std::lock_guard lock(mutex);
  *graph = IsCaptured(stream) ? capturing : nullptr;
  *status = *graph ? ACL_MODEL_RI_CAPTURE_STATUS_ACTIVE : ACL_MODEL_RI_CAPTURE_STATUS_NONE;
  return ACL_SUCCESS;
}

aclError aclmdlRICaptureEnd(aclrtStream stream, aclmdlRI* graph) {
  const std::lock_guard lock(mutex);
  if (!IsCaptured(stream)) return Fail(ACL_ERROR_RT_STREAM_NOT_CAPTURED);
  *graph = capturing;
  const bool spoiled = std::exchange(capturing, nullptr)->spoiled;
  return spoiled ? Fail(ACL_ERROR_RT_STREAM_CAPTURE_INVALIDATED) : ACL_SUCCESS;
}

aclError aclmdlRIExecuteAsync(aclmdlRI graph, aclrtStream stream) {
  return Submit(stream, [=] {
    for (const auto& work : static_cast<Graph*>(graph)->work) work();
  });
}

}  // extern "C"
}  // namespace stand_in
