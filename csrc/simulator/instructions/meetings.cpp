// Synchronisation between cores. SyncAll, IBSet and their kin are all arrivals and waits.
#include <algorithm>
#include <cstring>

#include "csrc/simulator/checks/error.h"
#include "csrc/simulator/core/launch.h"

namespace ascend_kernels::sim {
namespace {

// The round that the core's next arrival, or its next wait, belongs to.
Round& NextRound(Core& core, const Meeting& meeting, bool arrives) {
  const int64_t resident = core.options->chip->platform.cores;
  if (core.count > resident) {
    Fail("it would hang: the launch has %ld cores, and only %ld run at once", core.count, resident);
  }
  MeetingPlace& place = core.launch->places[{meeting.kind, meeting.flag}];
  // A token goes to one core, whichever asks for it.
  const int64_t counter = meeting.kind == MeetingKind::kToken ? 0 : core.index;
  const int64_t round = (arrives ? place.arrivals : place.waits)[counter]++;
  return core.launch->RoundAt(place, round);
}

}  // namespace

void Arrive(const Call& call, const Meeting& meeting, Pipe after) {
  Core& core = Enter(call);
  Round& round = NextRound(core, meeting, /*arrives=*/true);
  Clock own = core.hazards.Signal(after);
  own[static_cast<int>(Pipe::kS)] = core.hazards.now();
  core.memory->order.Publish(round.complete, own);
  ++round.arrivals;
  core.launch->NoteSignal();
  core.recorder->Arrive(Timed(after), round.number);
  round.earliest_ns = std::max(round.earliest_ns, core.recorder->EarliestNs());
}

void AwaitArrivals(const Call& call, const Meeting& meeting, int64_t arrivals) {
  Core& core = Enter(call);
  const Round& round = NextRound(core, meeting, /*arrives=*/false);
  core.launch->Await(round, arrivals);
  core.memory->order.Learn(round.complete);
  core.recorder->NotBefore(round.earliest_ns);
  core.recorder->AwaitArrivals(round.number, /*polled=*/meeting.kind != MeetingKind::kHardware);
}

void UseFlags(const Call& call, uintptr_t flags, int64_t count, bool start_at_zero,
              const View& staging, int64_t staging_blocks) {
  Core& core = Enter(call);
  core.BarrierAll();
  core.Issue(Agent::kS);
  core.Touch("ubWorkspace", Access::kWrite, staging, staging_blocks * kBlockBytes);
  core.BarrierAll();
  if (core.computes) core.ub.Forget(staging.address, staging_blocks * kBlockBytes);
  CheckFlags(call, flags, count, start_at_zero);
}

void CheckFlags(const Call& call, uintptr_t flags, int64_t count, bool start_at_zero) {
  Core& core = Enter(call);
  if (!core.computes) return;
  core.memory->CheckWritable(flags, count * kBlockBytes, start_at_zero);
  for (int64_t i = 0; start_at_zero && i < count; ++i) {
    int32_t flag;
    std::memcpy(&flag, reinterpret_cast<const void*>(flags + i * kBlockBytes), sizeof(flag));
    if (flag != 0) Fail("gmWorkspace must start as zeros, and holds %d", flag);
  }
}

}  // namespace ascend_kernels::sim
