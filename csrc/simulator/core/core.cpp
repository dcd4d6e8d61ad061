#include "csrc/simulator/core/core.h"

#include <algorithm>
#include <utility>

#include "csrc/simulator/checks/error.h"

namespace ascend_kernels::sim {
namespace {

constexpr int32_t kAutoSyncId = 7;
constexpr uint64_t kKeepsInfinities = uint64_t{1} << 48;

std::string NameOf(Event event) { return Format("%s_%s", NameOf(event.from), NameOf(event.to)); }

int IndexOf(Event event) {
  return kPipes * static_cast<int>(event.from) + static_cast<int>(event.to);
}

std::string Remedy(Event missing) {
  if (missing.from == missing.to) return Format("PipeBarrier<PIPE_%s>", NameOf(missing.to));
  return Format("a queue, or SetFlag and WaitFlag<%s>,", NameOf(missing).c_str());
}

Core& EnterFlagCall(const Call& call, int32_t id) {
  Core& core = Enter(call);
  InRange(call, "the event id", id, 0, kEventIds - 1);
  if (core.options->auto_sync && id == kAutoSyncId) Fail("event id 7 belongs to auto-sync");
  return core;
}

}  // namespace

void Core::Start(Launch& owner, const LaunchOptions& chosen, GlobalMemory& global,
                 timing::CoreRecorder& timeline, int64_t core_index, int64_t core_count) {
  launch = &owner;
  options = &chosen;
  memory = &global;
  recorder = &timeline;
  index = core_index;
  count = core_count;
  computes = tracks_hazards = !chosen.timing_only;
  failure = nullptr;
  call = {};
  uncharged_blocks = 0;
  saturates = chosen.starts_saturating && arch() != Arch::k310P;
  mask = {};
  atomic = {};
  comparison = {};
  cast_scale = {};
  pad_value = {};
  looks = {};
  invalidated.clear();
  fenced = 0;
  results = {};
  system_workspace = nullptr;
  scope = {};
  raised_.clear();
  taken_ids_ = {};
  buffers.StartCore(chosen.chip->platform.ub_bytes);
  hazards.AwaitAll();
  ub.ForgetAll();
}

void Core::Finish() {
  if (failure) std::rethrow_exception(failure);
  if (raised_.empty()) return;
  call = raised_.front().set_by;
  Breach("flag %s %d is left set when the kernel ends", NameOf(raised_.front().event).c_str(),
         raised_.front().id);
}

void Core::Issue(Agent agent) {
  if (scope.open) Fail("only register calls may be made in a register scope");
  issued = agent;
  if (!tracks_hazards) return;
  hazards.Issue(agent, call);
  if (PipeOf(agent) == Pipe::kV && arch() == Arch::k950) hazards.AwaitOwnPipe();
}

void Core::Touch(const char* role, Access access, const View& view, int64_t bytes,
                 int64_t alignment) {
  buffers.Check(role, view, bytes, alignment, IsVectorRead(access));
  if (!tracks_hazards) return;
  Resolve(role, access, view.address, view.address + bytes);
  hazards.Mark(view.address, view.address + bytes, access);
}

void Core::Resolve(const char* role, Access access, int64_t begin, int64_t end) {
  while (const auto conflict = hazards.Find(begin, end, access)) {
    if (AutoSync(*conflict)) continue;
    const Event missing{PipeOf(conflict->agent), PipeOf(hazards.agent())};
    // Without computing, tracking is on only to time auto-sync.
    if (computes) {
      Breach(
          "race: it %s %s at UB address %ld, which %s may still be %s; %s must come between them",
          access == Access::kRead ? "reads" : "writes", role, conflict->address,
          hazards.DescribeStamp(conflict->stamp).c_str(),
          conflict->access == Access::kRead ? "reading" : "writing", Remedy(missing).c_str());
    }
    missing.from == missing.to ? hazards.AwaitOwnPipe()
                               : hazards.Await(missing.to, hazards.Signal(missing.from));
  }
}

bool Core::AutoSync(const Conflict& conflict) {
  const Agent earlier = conflict.agent, later = hazards.agent();
  if (!options->auto_sync || earlier == Agent::kRawV || later == Agent::kRawV) return false;
  if (earlier == Agent::kV && later == Agent::kV) {
    hazards.AwaitOwnPipe();  // The timing model finds these barriers for itself.
    return true;
  }
  if (earlier != Agent::kS && later != Agent::kS) return false;
  Synchronise({PipeOf(earlier), PipeOf(later)});
  return true;
}

void Core::Synchronise(Event event) {
  constexpr uint32_t kPrivateId = ~uint32_t{0};
  hazards.Await(event.to, hazards.Signal(event.from));
  if (event.to == Pipe::kS) looks.NoteResult();
  recorder->SetFlag(Timed(event.from), Timed(event.to), kPrivateId);
  recorder->WaitFlag(Timed(event.from), Timed(event.to), kPrivateId);
}

std::vector<Core::RaisedFlag>::iterator Core::FindFlag(Event event, int32_t id) {
  return std::find_if(raised_.begin(), raised_.end(), [&](const RaisedFlag& flag) {
    return flag.event.from == event.from && flag.event.to == event.to && flag.id == id;
  });
}

void Core::SetFlag(Event event, int32_t id) {
  if (const auto flag = FindFlag(event, id); flag != raised_.end()) {
    Breach("flag %s %d is set twice, with no wait since %s", NameOf(event).c_str(), id,
           Describe(flag->set_by).c_str());
  }
  raised_.push_back({event, id, hazards.Signal(event.from), call});
  recorder->SetFlag(Timed(event.from), Timed(event.to), id);
}

void Core::WaitFlag(Event event, int32_t id) {
  const auto flag = FindFlag(event, id);
  if (flag == raised_.end()) {
    Fail("it would hang: flag %s %d is not set", NameOf(event).c_str(), id);
  }
  hazards.Await(event.to, flag->signal);
  if (event.to == Pipe::kS) looks.NoteResult();
  raised_.erase(flag);
  recorder->WaitFlag(Timed(event.from), Timed(event.to), id);
}

void Core::CheckFlagIsDown(Event event, int32_t id) const {
  const Stamp wait = latest_waits_[IndexOf(event)][id];
  if (!computes || hazards.Follows(event.from, event.to, wait)) return;
  Breach(
      "flag %s %d may be set again before %s has taken it down, which can hang; use another id, "
      "or put SetFlag and WaitFlag<%s> between them",
      NameOf(event).c_str(), id, hazards.DescribeStamp(wait).c_str(),
      NameOf(Event{event.to, event.from}).c_str());
}

void Core::NoteWait(Event event, int32_t id) {
  if (computes) latest_waits_[IndexOf(event)][id] = hazards.Number(call);
}

void Core::Barrier(Pipe pipe) {
  hazards.Await(pipe, hazards.Signal(pipe));
  recorder->Barrier(Timed(pipe));
}

void Core::BarrierAll() {
  hazards.AwaitAll();
  looks.NoteResult();
  recorder->BarrierAll();
}

int32_t Core::FreeEventId(Event event, bool take) {
  uint8_t& taken = taken_ids_[IndexOf(event)];
  const int32_t id = __builtin_ctz(~uint32_t{taken});
  if (id == kEventIds) Fail("all %d ids of event %s are taken", kEventIds, NameOf(event).c_str());
  if (take) taken |= 1 << id;
  return id;
}

void Core::ReleaseEventId(Event event, int32_t id) {
  uint8_t& taken = taken_ids_[IndexOf(event)];
  if (!(taken >> id & 1)) Fail("id %d of event %s is not taken", id, NameOf(event).c_str());
  taken ^= 1 << id;
}

void Core::UseScratch() {
  const int64_t scratch = options->chip->scratch_address;
  if (buffers.allocated_bytes() > scratch) {
    Fail("UB overflow: it overwrites the API's scratch area from byte %ld, and buffers end at %ld",
         scratch, buffers.allocated_bytes());
  }
  if (computes) ub.Forget(scratch, options->chip->platform.ub_bytes - scratch);
}

int64_t CoreIndex() { return Running().index; }
int64_t CoreCount() { return Running().count; }

void SetFlag(const Call& call, Event event, int32_t id) {
  Core& core = EnterFlagCall(call, id);
  core.SetFlag(event, id);
  core.CheckFlagIsDown(event, id);
}

void WaitFlag(const Call& call, Event event, int32_t id) {
  Core& core = EnterFlagCall(call, id);
  core.WaitFlag(event, id);
  core.NoteWait(event, id);
}

void Barrier(Pipe pipe) { Running().Barrier(pipe); }
void BarrierAll() { Running().BarrierAll(); }

int32_t FreeEventId(const Call& call, Event event, bool take) {
  return Enter(call).FreeEventId(event, take);
}

void ReleaseEventId(const Call& call, Event event, int32_t id) {
  Enter(call).ReleaseEventId(event, InRange(call, "the event id", id, 0, kEventIds - 1));
}

uint64_t GetControl() { return Running().saturates ? 0 : kKeepsInfinities; }

void SetControl(const Call& call, uint64_t bits) {
  Core& core = Enter(call);
  if (bits & ~kKeepsInfinities) Fail("the simulator has only bit 48 of CTRL");
  if (std::exchange(core.saturates, bits == 0) == (bits == 0) || core.arch() != Arch::k950) return;
  for (const Pipe pipe : {Pipe::kV, Pipe::kMte3}) {
    const Stamp stamp = core.saturable[static_cast<int>(pipe)];
    if (core.hazards.Follows(Pipe::kS, pipe, stamp)) continue;
    Breach(
        "race: it changes the saturation bit, on which %s may still depend; "
        "PipeBarrier<PIPE_ALL> must come between them",
        core.hazards.DescribeStamp(stamp).c_str());
  }
}

void SetCastScale(float scale) { Running().cast_scale = scale; }

void SetMaskMode(bool counter) { Running().mask.counter = counter; }

void SetMask(uint64_t high, uint64_t low) {
  MaskRegister& mask = Running().mask;
  mask.words[0] = low;
  mask.words[1] = high;
}

}  // namespace ascend_kernels::sim
