#include "csrc/simulator/core/polling.h"

#include <utility>

#include "csrc/simulator/checks/error.h"
#include "csrc/simulator/core/launch.h"

namespace ascend_kernels::sim {
namespace {

// A loop without a bound cannot tell how often it looks, so it is spared most of its looks: after
// each so many, another one's time passes with every look.
constexpr double kLooksBeforeSlowing = 256;

int64_t WaveOf(const Core& core, int64_t block) {
  return block / core.options->chip->platform.cores;
}

[[noreturn]] void FailWait(const Core& core, Way way, uintptr_t address) {
  std::string note;
  const int64_t resident = core.options->chip->platform.cores;
  if (const int64_t next = (WaveOf(core, core.index) + 1) * resident; next < core.count) {
    note += Format("; only %ld blocks run at once, so those from %ld on are in a later wave",
                   resident, next);
  }
  if (way == Way::kCopy && !core.computes) note += "; with timing_only, a copy brings nothing";
  if (core.computes && address != 0 && !core.memory->MayChange(address)) {
    note += "; that tensor is not an output";
  }
  Fail("it would hang: it keeps reading %s, and no running core ends the wait%s",
       address == 0 ? "global memory" : core.memory->Locate(address).c_str(), note.c_str());
}

}  // namespace

Look Polling::BeforeRead(Core& core, Way way, uintptr_t address) {
  const Look look = core.looks.Add(way, address);
  if (look.first) watchdog.NoteProgress();
  // With timing_only, a kernel may write tensors that were not named as outputs.
  const bool may_change = address == 0 || core.memory->MayChange(address) ||
                          (!core.computes && look.repeated && way != Way::kCopy);
  const bool uncached = way == Way::kUncached;
  if (way != Way::kCached && (look.repeated || uncached)) {
    core.recorder->AwaitMemory(1 + look.alike / kLooksBeforeSlowing);
  }
  News news;
  if (uncached) {
    Flag& flag = flags[address];
    news = {&flag, flag.seen[core.index]};
  }
  if (may_change && (look.repeated || uncached)) core.launch->Yield(news);
  // What such a read finds has no time. So that it may announce uncached writes, they lose theirs.
  const bool refuses_races = core.computes && core.options->breaches == nullptr;
  if (may_change && !uncached && (way == Way::kInvalidation || !refuses_races)) {
    settled_rounds = core.launch->rounds();
  }
  if (!look.first && !look.repeated) return look;
  const double effort = core.recorder->Effort(core.computes) + core.looks.other_effort;
  const double since = effort - std::exchange(core.looks.counted_effort, effort);
  if (look.repeated && watchdog.Expires(since, look.alike == 0 || news.HasCome())) {
    FailWait(core, way, address);
  }
  return look;
}

void Polling::BeforeWrite(Core& core, uintptr_t address, int64_t bytes) {
  if (core.looks.Add(Way::kWrite, address).first) watchdog.NoteProgress();
  core.launch->NoteSignal();
  auto next = unanswered_.lower_bound(address);
  for (; next != unanswered_.end() && next->first < address + bytes;
       next = unanswered_.erase(next)) {
    const Waiter& waiter = next->second;
    if (WaveOf(core, waiter.core) == WaveOf(core, core.index)) continue;
    if (core.memory->order.HasSeen(waiter.core, Pipe::kS, waiter.stamp)) continue;
    Breach(
        "it writes %s, for which core %ld waited in vain (%s): only %u blocks run at once, and "
        "this one is in a later wave",
        core.memory->Locate(next->first).c_str(), waiter.core, Describe(waiter.call).c_str(),
        core.options->chip->platform.cores);
  }
}

void Polling::NoteUnanswered(const Core& core, uintptr_t address) {
  if (!core.computes || WaveOf(core, core.index) == WaveOf(core, core.count - 1)) return;
  unanswered_.try_emplace(address, Waiter{core.index, core.hazards.now(), core.call});
}

}  // namespace ascend_kernels::sim
