// Lazy streams and events.
#include <chrono>
#include <condition_variable>
#include <deque>
#include <mutex>
#include <thread>
#include <utility>

#include "runtime.h"

namespace stand_in {
namespace {

struct Stream {
  int device;
  uint32_t core_limit;
  std::deque<std::function<void()>> pending = {};
  uint64_t started = 0;
  TaskNumbers numbers = {};

  uint64_t End() const { return started + pending.size(); }
};

// A position in a stream, and when the stream reached it.
struct Event {
  Stream* stream = nullptr;
  uint64_t position = 0;
  std::chrono::steady_clock::time_point time;
};

// Recursive, because work that waits for an event runs another stream.
std::recursive_mutex mutex;
// Never destroyed: torch_npu still waits for streams while the process exits.
auto& streams = *new std::deque<Stream>;

// While a test holds the queue, no thread but the test's own can submit work.
std::condition_variable_any queue_released;
std::thread::id queue_holder;
bool hold_expired = false;

Stream& ToStream(aclrtStream stream) { return *static_cast<Stream*>(stream); }

aclError RunUntil(Stream* stream, uint64_t position) {
  const std::lock_guard lock(mutex);
  if (stream == nullptr) return CheckDevice(CurrentDevice());
  while (CheckDevice(stream->device) == ACL_SUCCESS && stream->started < position) {
    const auto work = std::move(stream->pending.front());
    stream->pending.pop_front();
    ++stream->started;
    try {
      work();
    } catch (const std::exception& error) {
      // Huawei's sample of a failed assertion shows this code, and not the one named for traps.
      FailDevice(stream->device, ACL_ERROR_RT_VECTOR_CORE_EXCEPTION, error.what());
    }
  }
  return CheckDevice(stream->device);
}

}  // namespace

aclError Submit(aclrtStream handle, std::function<void()> work) {
  std::unique_lock lock(mutex);
  const auto may_pass = [] {
    return queue_holder == std::thread::id() || queue_holder == std::this_thread::get_id();
  };
  // Only a holder that waits for the queue lets this expire; otherwise it would hang.
  if (!queue_released.wait_for(lock, std::chrono::seconds(20), may_pass)) hold_expired = true;
  Stream& stream = ToStream(handle);
  if (stream.device != CurrentDevice()) return Fail(ACL_ERROR_RT_STREAM_CONTEXT);
  if (const aclError error = CheckDevice(stream.device)) return error;
  if (Capture(handle, work)) return ACL_SUCCESS;
  stream.pending.push_back(std::move(work));
  stream.numbers.Take();
  return ACL_SUCCESS;
}

aclError FinishDevice(int device) {
  const std::lock_guard lock(mutex);
  aclError error = ACL_SUCCESS;
  for (Stream& stream : streams) {
    if (stream.device == device) error = RunUntil(&stream, stream.End());
  }
  return error;
}

extern "C" {

void stand_in_hold_queue() {
  const std::lock_guard lock(mutex);
  queue_holder = std::this_thread::get_id();
}

// False if the holder had waited for the queue in the meantime.
bool stand_in_release_queue() {
  const std::lock_guard lock(mutex);
  queue_holder = std::thread::id();
  queue_released.notify_all();
  return !std::exchange(hold_expired, false);
}

aclError aclrtCreateStream(aclrtStream* stream) {
  const std::lock_guard lock(mutex);
  *stream = &streams.emplace_back(Stream{CurrentDevice(), CurrentChip().cores});
  return ACL_SUCCESS;
}

aclError aclrtCreateStreamWithConfig(aclrtStream* stream, uint32_t, uint32_t) {
  return aclrtCreateStream(stream);
}

aclError aclrtSetStreamResLimit(aclrtStream stream, aclrtDevResLimitType type, uint32_t cores) {
  if (type == ACL_RT_DEV_RES_VECTOR_CORE) ToStream(stream).core_limit = cores;
  return ACL_SUCCESS;
}

aclError aclrtGetStreamResLimit(aclrtStream stream, aclrtDevResLimitType, uint32_t* cores) {
  *cores = ToStream(stream).core_limit;
  return ACL_SUCCESS;
}

aclError aclrtResetStreamResLimit(aclrtStream stream) {
  return aclrtSetStreamResLimit(stream, ACL_RT_DEV_RES_VECTOR_CORE, CurrentChip().cores);
}

aclError aclrtStreamQuery(aclrtStream stream, aclrtStreamStatus* status) {
  if (IsCaptured(stream)) return Fail(ACL_ERROR_RT_STREAM_CAPTURED);
  const std::lock_guard lock(mutex);
  const bool is_idle = ToStream(stream).pending.empty();
  *status = is_idle ? ACL_STREAM_STATUS_COMPLETE : ACL_STREAM_STATUS_NOT_READY;
  return CheckDevice(ToStream(stream).device);
}

aclError aclrtSynchronizeStream(aclrtStream stream) {
  if (const aclError error = RefuseUnderCapture(IsCaptured(stream))) return error;
  const std::lock_guard lock(mutex);
  return RunUntil(&ToStream(stream), ToStream(stream).End());
}

aclError aclrtSynchronizeStreamWithTimeout(aclrtStream stream, int32_t) {
  return aclrtSynchronizeStream(stream);
}

aclError aclrtSynchronizeDevice() {
  if (const aclError error = RefuseUnderCapture(true)) return error;
  return FinishDevice(CurrentDevice());
}

// An event is never freed, since work that is still pending may name it.
aclError aclrtCreateEventWithFlag(aclrtEvent* event, uint32_t) {
  *event = new Event;
  return ACL_SUCCESS;
}

aclError aclrtCreateEventExWithFlag(aclrtEvent* event, uint32_t flag) {
  return aclrtCreateEventWithFlag(event, flag);
}

aclError aclrtRecordEvent(aclrtEvent handle, aclrtStream stream) {
  auto* event = static_cast<Event*>(handle);
  const aclError error = Submit(stream, [=] { event->time = std::chrono::steady_clock::now(); });
  const std::lock_guard lock(mutex);
  event->stream = &ToStream(stream);
  event->position = event->stream->End();
  return error;
}

aclError aclrtSynchronizeEvent(aclrtEvent handle) {
  const auto* event = static_cast<Event*>(handle);
  if (const aclError error = RefuseUnderCapture(IsCaptured(event->stream))) return error;
  return RunUntil(event->stream, event->position);
}

aclError aclrtStreamWaitEvent(aclrtStream stream, aclrtEvent handle) {
  const Event event = *static_cast<Event*>(handle);
  return Submit(stream, [=] { RunUntil(event.stream, event.position); });
}

aclError aclrtQueryEventStatus(aclrtEvent handle, aclrtEventRecordedStatus* status) {
  const std::lock_guard lock(mutex);
  const auto* event = static_cast<Event*>(handle);
  const bool reached = event->stream == nullptr || event->stream->started >= event->position;
  *status = reached ? ACL_EVENT_RECORDED_STATUS_COMPLETE : ACL_EVENT_RECORDED_STATUS_NOT_READY;
  return ACL_SUCCESS;
}

aclError aclrtEventElapsedTime(float* milliseconds, aclrtEvent start, aclrtEvent end) {
  const auto elapsed = static_cast<Event*>(end)->time - static_cast<Event*>(start)->time;
  *milliseconds = std::chrono::duration<float, std::milli>(elapsed).count();
  return ACL_SUCCESS;
}

// Lets a test put a function of its own on a stream.
aclError stand_in_submit(aclrtStream stream, void (*work)()) { return Submit(stream, work); }

}  // extern "C"
}  // namespace stand_in
