// Scalar accesses that pass the core's cache by. Cores use them as flags, so a read is never a race
// with such a write, and tells the reader of what the writer did before its last DataSyncBarrier.
#include <algorithm>
#include <cstring>

#include "csrc/simulator/core/launch.h"
#include "csrc/simulator/instructions/scalar_pipe.h"

namespace ascend_kernels::sim {
namespace {

// Huawei publishes no time for an uncached read. Each is allowed several times a load's latency, so
// that a bounded spin gives up only on a write that is far too late.
constexpr double kPatienceNs = 2000;

// Moves `seen` past the writes that the core's own time has reached. Returns whether there are any.
bool Receive(Core& core, const Flag& flag, size_t& seen) {
  const size_t before = seen;
  const double until_ns = core.recorder->EarliestNs() + (core.looks.patience_ns += kPatienceNs);
  for (; seen < flag.writes.size(); ++seen) {
    const Round& round = flag.writes[seen].round;
    if (round.number < core.launch->polling.settled_rounds) continue;
    if (round.earliest_ns > until_ns) break;
    core.recorder->NotBefore(round.earliest_ns);
  }
  if (seen == before) return false;
  const Round& latest = flag.writes[seen - 1].round;
  core.looks.patience_ns = 0;
  core.memory->order.Learn(latest.complete);
  core.recorder->AwaitArrivals(latest.number, /*polled=*/true);
  return true;
}

}  // namespace

void FenceScalarWrites() { Running().fenced = Running().hazards.now(); }

void WriteUncached(const Call& call, uintptr_t address, int bytes, uint64_t value) {
  Core& core = AccessGm(call, address, bytes);
  core.launch->polling.BeforeWrite(core, address, bytes);
  if (core.computes) core.memory->Write(core.hazards, address, bytes, /*uncached=*/true);
  // With timing_only, a write outside the tensors is let through.
  const uint64_t replaced = core.memory->BaseOf(address) ? core.memory->Load(address, bytes) : 0;
  core.memory->Store(address, bytes, value);
  Flag& flag = core.launch->polling.flags[address];
  flag.writes.push_back({core.launch->NewRound(), bytes, replaced});
  flag.seen[core.index] = flag.writes.size();  // A core need not wait for its own write.
  Round& round = flag.writes.back().round;
  core.recorder->Arrive(timing::Pipe::kScalar, round.number);
  round.earliest_ns = core.recorder->EarliestNs();
  if (!core.computes) return;
  Clock done = core.hazards.Signal(Pipe::kS);
  done[static_cast<int>(Pipe::kS)] = core.fenced;
  core.memory->order.Publish(round.complete, done);
}

uint64_t ReadUncached(const Call& call, uintptr_t address, int bytes) {
  Polling& polling = Enter(call).launch->polling;
  const Look look = polling.BeforeRead(Running(), Way::kUncached, address);
  Core& core = AccessGm(call, address, bytes);
  Flag& flag = polling.flags[address];
  size_t& seen = flag.seen[core.index];
  if (flag.writes.empty()) core.memory->Read(core.hazards, address, bytes, /*uncached=*/true);
  const bool answered = Receive(core, flag, seen);
  uint64_t value = core.memory->Load(address, bytes);
  if (seen < flag.writes.size()) {
    const Flag::Write& coming = flag.writes[seen];
    std::memcpy(&value, &coming.replaced, std::min(bytes, coming.bytes));
  } else if (look.idle && !answered) {
    polling.NoteUnanswered(core, address);
  }
  return value;
}

}  // namespace ascend_kernels::sim
