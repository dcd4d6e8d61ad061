// TPipe and TQue. A queue orders two pipes with flags from the pool that kernels use too.
#include "csrc/simulator/checks/error.h"
#include "csrc/simulator/core/core.h"

namespace ascend_kernels::sim {
namespace {

Event Emptied(const Queue& queue) { return {queue.filled.to, queue.filled.from}; }

Queue& QueueOf(Core& core, int32_t id) {
  if (id < 0 || id >= static_cast<int32_t>(core.buffers.queues.size())) {
    Fail("the queue has had no InitBuffer");
  }
  core.recorder->QueueCall();
  core.buffers.queues[id].resting = false;
  return core.buffers.queues[id];
}

Buffer& HeldBuffer(Core& core, const Queue& queue, const View& tensor) {
  if (tensor.buffer < queue.first_buffer ||
      tensor.buffer >= queue.first_buffer + queue.buffer_count) {
    Fail("the tensor is not from this queue");
  }
  Buffer& buffer = core.buffers[tensor.buffer];
  if (buffer.state != Buffer::State::kHeld) {
    Fail("the tensor was given up already, by %s", Describe(buffer.changed_by).c_str());
  }
  return buffer;
}

void Hand(Core& core, int32_t index, Event event, Buffer::State state) {
  Buffer& buffer = core.buffers[index];
  // The 950 has a lock for each buffer, and leaves the event ids alone.
  buffer.event_id = core.arch() == Arch::k950 ? kEventIds + index : core.FreeEventId(event, true);
  core.SetFlag(event, buffer.event_id);
  buffer.state = state;
  buffer.changed_by = core.call;
}

View Receive(Core& core, int32_t index, Event event) {
  Buffer& buffer = core.buffers[index];
  if (buffer.event_id >= 0) {
    core.WaitFlag(event, buffer.event_id);
    if (buffer.event_id < kEventIds) core.ReleaseEventId(event, buffer.event_id);
  }
  buffer.event_id = -1;
  buffer.state = Buffer::State::kHeld;
  buffer.changed_by = core.call;
  return core.buffers.ViewOf(index);
}

void DrainQueues(Core& core, int64_t begin = 0, int64_t end = kMostUbBytes) {
  for (Queue& queue : core.buffers.queues) {
    const int64_t address = core.buffers[queue.first_buffer].begin;
    if (address < begin || address >= end) continue;
    queue.resting = true;
    for (int32_t i = queue.first_buffer; i < queue.first_buffer + queue.buffer_count; ++i) {
      if (const Buffer& buffer = core.buffers[i]; buffer.state != Buffer::State::kFree) {
        core.call = buffer.changed_by;
        Breach("this tensor is never %s",
               buffer.state == Buffer::State::kHeld ? "freed" : "dequeued");
        if (buffer.state == Buffer::State::kEnqueued) Receive(core, i, queue.filled);
      }
      Receive(core, i, Emptied(queue));
      core.buffers[i].state = Buffer::State::kFree;
    }
  }
}

}  // namespace

void OpenPipe(const Call& call, void* pipe) {
  Core& core = Enter(call);
  if (core.buffers.pipe != nullptr) Fail("another TPipe is still alive");
  core.buffers.pipe = pipe;
}

void ClosePipe(const Call& call, const void* pipe) noexcept {
  Core* core = running_core;
  if (core == nullptr || core->buffers.pipe != pipe || std::uncaught_exceptions() > 0) return;
  core->call = call;
  try {
    DrainQueues(*core);
    // On the 950, CANN 9.0.0 has no barrier here.
    if (core->arch() != Arch::k950) core->BarrierAll();
  } catch (...) {
    if (!core->failure) core->failure = std::current_exception();
  }
  core->buffers.ReleaseAll();
}

void ResetPipe(const Call& call, void* pipe) {
  ClosePipe(call, pipe);
  OpenPipe(call, pipe);
  Core& core = Running();
  if (core.arch() != Arch::k950) return;
  // The 950 orders the other pipes with each other, and does not hold the scalar pipe.
  for (const Event event : {Event{Pipe::kMte2, Pipe::kV}, Event{Pipe::kV, Pipe::kMte3},
                            Event{Pipe::kMte3, Pipe::kMte2}, Event{Pipe::kMte3, Pipe::kV}}) {
    core.Synchronise(event);
  }
}

void* OpenedPipe(const Call& call) {
  void* pipe = Enter(call).buffers.pipe;
  if (pipe == nullptr) Fail("no TPipe is alive");
  return pipe;
}

int64_t InitPool(const Call& call, int64_t bytes) {
  Core& core = Enter(call);
  core.recorder->QueueCall();
  return core.buffers.Reserve(bytes);
}

void ResetPool(const Call& call, int64_t begin, int64_t end) {
  Core& core = Enter(call);
  core.recorder->QueueCall();
  DrainQueues(core, begin, end);
}

View InitBuffer(const Call& call, int64_t bytes, int64_t address) {
  Buffers& buffers = Enter(call).buffers;
  return buffers.ViewOf(buffers.Place(address < 0 ? InitPool(call, bytes) : address, bytes));
}

bool& HasAllocator() {
  thread_local bool of_no_core;  // An allocator may be destroyed after its launch has failed.
  return running_core != nullptr ? running_core->buffers.has_allocator : of_no_core;
}

View SpareUb(const Call& call) { return Enter(call).buffers.Spare(); }

int32_t InitQueue(const Call& call, Event filled, int depth, int64_t buffers, int64_t bytes,
                  int64_t address) {
  Core& core = Enter(call);
  int64_t sharing = InRange(call, "the number of buffers", buffers, 1, UINT8_MAX);
  for (const Queue& other : core.buffers.queues) {
    if (!other.resting && other.filled.from == filled.from && other.filled.to == filled.to) {
      sharing += other.buffer_count;
    }
  }
  if (sharing > kEventIds && core.arch() != Arch::k950) {
    Fail("the queues of one position have %ld buffers, and only %d event ids", sharing, kEventIds);
  }
  Queue queue{filled, depth, 0, static_cast<int32_t>(buffers)};
  for (int32_t i = 0; i < queue.buffer_count; ++i) {
    core.recorder->QueueCall();
    const int32_t index = core.buffers.Place(
        address < 0 ? core.buffers.Reserve(bytes) : address + i * WholeBlocks(bytes), bytes);
    core.buffers[index].state = Buffer::State::kFree;
    core.buffers[index].changed_by = call;
    core.buffers[index].outgoing = filled.from == Pipe::kV;
    queue.first_buffer = index - i;
  }
  core.buffers.queues.push_back(std::move(queue));
  return static_cast<int32_t>(core.buffers.queues.size()) - 1;
}

View AllocTensor(const Call& call, int32_t id) {
  Core& core = Enter(call);
  Queue& queue = QueueOf(core, id);
  for (int32_t tries = 0; tries < queue.buffer_count; ++tries) {
    const int32_t index = queue.first_buffer + queue.next;
    queue.next = (queue.next + 1) % queue.buffer_count;
    if (core.buffers[index].state == Buffer::State::kFree) {
      return Receive(core, index, Emptied(queue));
    }
  }
  Fail("it would hang: none of the queue's %d buffers is free", queue.buffer_count);
}

void EnQue(const Call& call, int32_t id, const View& tensor) {
  Core& core = Enter(call);
  Queue& queue = QueueOf(core, id);
  HeldBuffer(core, queue, tensor);
  if (static_cast<int32_t>(queue.enqueued.size()) == queue.depth) {
    Fail("the queue is full: its depth is %d", queue.depth);
  }
  Hand(core, tensor.buffer, queue.filled, Buffer::State::kEnqueued);
  queue.enqueued.push_back(tensor.buffer);
}

View DeQue(const Call& call, int32_t id) {
  Core& core = Enter(call);
  Queue& queue = QueueOf(core, id);
  if (queue.enqueued.empty()) Fail("the queue is empty");
  const int32_t index = queue.enqueued.front();
  queue.enqueued.erase(queue.enqueued.begin());
  return Receive(core, index, queue.filled);
}

void FreeTensor(const Call& call, int32_t id, const View& tensor) {
  Core& core = Enter(call);
  const Queue& queue = QueueOf(core, id);
  HeldBuffer(core, queue, tensor);
  Hand(core, tensor.buffer, Emptied(queue), Buffer::State::kFree);
}

QueueCounts CountTensors(const Call& call, int32_t id) {
  Core& core = Enter(call);
  const Queue& queue = QueueOf(core, id);
  QueueCounts counts{static_cast<int32_t>(queue.enqueued.size()), 0};
  for (int32_t i = 0; i < queue.buffer_count; ++i) {
    counts.idle += core.buffers[queue.first_buffer + i].state == Buffer::State::kFree;
  }
  return counts;
}

}  // namespace ascend_kernels::sim
