// What a thread can learn of its last error and its last task, and a device that has failed.
#include <atomic>
#include <mutex>
#include <utility>

#include "runtime.h"

extern "C" {
int stand_in_run_log_lines = 0;
int stand_in_lacks_task_abort = 0;
// The next task succeeds, but leaves this as its thread's last error.
int stand_in_error_to_leave = 0;
}

namespace stand_in {
namespace {

struct Failure {
  aclError error = ACL_SUCCESS;
  std::string message;
};

std::mutex mutex;
// Never destroyed: torch_npu still waits for streams while the process exits.
Failure* const failures = new Failure[kDevices];
std::atomic<uint32_t> next_stream_id = 1;

thread_local aclError last_error = ACL_SUCCESS;
thread_local const char* last_message = "";
thread_local uint32_t last_task_id = 0, last_stream_id = 0;

}  // namespace

aclError Fail(aclError error) { return last_error = error; }

void FailDevice(int device, aclError error, std::string message) {
  const std::lock_guard lock(mutex);
  if (failures[device].error == ACL_SUCCESS) failures[device] = {error, std::move(message)};
}

aclError CheckDevice(int device) {
  const std::lock_guard lock(mutex);
  if (failures[device].error == ACL_SUCCESS) return ACL_SUCCESS;
  last_message = failures[device].message.c_str();
  return Fail(failures[device].error);
}

TaskNumbers::TaskNumbers() : stream_id_(next_stream_id++) {}

void TaskNumbers::Take() {
  last_stream_id = stream_id_;
  last_task_id = next_task_id_++;
  if (stand_in_error_to_leave != 0) Fail(std::exchange(stand_in_error_to_leave, 0));
}

extern "C" {

aclError aclrtPeekAtLastError(aclrtLastErrLevel) {
  ++stand_in_run_log_lines;
  return last_error;
}

aclError aclrtGetLastError(aclrtLastErrLevel) {
  ++stand_in_run_log_lines;
  return std::exchange(last_error, ACL_SUCCESS);
}

const char* aclGetRecentErrMsg() { return std::exchange(last_message, ""); }

int32_t rtGetTaskIdAndStreamID(uint32_t* task_id, uint32_t* stream_id) {
  *task_id = last_task_id;
  *stream_id = last_stream_id;
  return ACL_SUCCESS;
}

aclError aclrtDeviceTaskAbort(int32_t device, uint32_t) {
  if (stand_in_lacks_task_abort) return Fail(ACL_ERROR_RT_FEATURE_NOT_SUPPORT);
  FailDevice(device, ACL_ERROR_RT_DEVICE_TASK_ABORT, "reason=[device task abort]");
  return ACL_SUCCESS;
}

}  // extern "C"
}  // namespace stand_in
