#include "csrc/simulator/checks/hazards.h"

#include <algorithm>

#include "csrc/simulator/checks/error.h"
#include "csrc/simulator/core/vectorised.h"

namespace ascend_kernels::sim {
namespace {

constexpr int kRemembered = InstructionLog::kRemembered;

template <typename Enum>
constexpr int Index(Enum value) {
  return static_cast<int>(value);
}

// The first stamp above `complete` that is not `now`, or `last`.
ASCEND_SIM_VECTORISED const Stamp* FindPending(const Stamp* first, const Stamp* last,
                                               Stamp complete, Stamp now) {
  const auto pending = [=](Stamp stamp) -> int { return (stamp > complete) & (stamp != now); };
  int any = 0;
  for (const Stamp* stamp = first; stamp < last; ++stamp) any |= pending(*stamp);
  return any == 0 ? last : std::find_if(first, last, pending);
}

}  // namespace

void Hazards::Issue(Agent agent, const Call& call) {
  latest_[Index(agent_)] = now();
  agent_ = agent;
  Number(call);
}

Stamp Hazards::Number(const Call& call) {
  if (now() == InstructionLog::kMostStamps)
    Fail("the launch has more instructions than the simulator can number");
  log_.calls[++log_.now % kRemembered] = call;
  return now();
}

bool Hazards::Follows(Pipe waiter, Pipe pipe, Stamp stamp) const {
  // The scalar pipe issues everything, in order.
  return pipe == Pipe::kS || stamp <= clocks_[Index(waiter)][Index(pipe)];
}

std::string Hazards::DescribeStamp(Stamp stamp) const {
  return now() - stamp < kRemembered ? Describe(log_.calls[stamp % kRemembered])
                                     : "a much earlier call";
}

Stamp Hazards::CompleteUpTo(Pipe pipe) const {
  // Only the scalar pipe keeps its own work in order.
  if (agent_ == Agent::kS && pipe == Pipe::kS) return now();
  return clocks_[Index(PipeOf(agent_))][Index(pipe)];
}

std::optional<Conflict> Hazards::Scan(Agent agent, Access earlier, int64_t begin, int64_t end,
                                      Stamp complete) const {
  if (latest_[Index(agent)] <= complete) return std::nullopt;
  const Stamp* stamps = stamps_[Index(agent)][Index(earlier)];
  const Stamp* last = stamps + BlocksIn(end);
  const Stamp* found = FindPending(stamps + begin / kBlockBytes, last, complete, now());
  if (found == last) return std::nullopt;
  return Conflict{agent, earlier, *found, (found - stamps) * kBlockBytes};
}

std::optional<Conflict> Hazards::Find(int64_t begin, int64_t end, Access access) const {
  for (const Agent agent : {Agent::kMte2, Agent::kMte3, Agent::kRawV, Agent::kV, Agent::kS}) {
    const Stamp complete = CompleteUpTo(PipeOf(agent));
    if (agent != Agent::kMte3) {
      if (const auto found = Scan(agent, Access::kWrite, begin, end, complete)) return found;
    }
    if (agent != Agent::kMte2 && access == Access::kWrite) {
      if (const auto found = Scan(agent, Access::kRead, begin, end, complete)) return found;
    }
  }
  return std::nullopt;
}

std::optional<Conflict> Hazards::FindVector(int64_t begin, int64_t end, Access earlier,
                                            Stamp complete) const {
  return Scan(Agent::kV, earlier, begin, end, complete);
}

void Hazards::Mark(int64_t begin, int64_t end, Access access) {
  Stamp* stamps = stamps_[Index(agent_)][Index(access)];
  std::fill(stamps + begin / kBlockBytes, stamps + BlocksIn(end), Stamp{now()});
}

void Hazards::AwaitOwnPipe() {
  const int pipe = Index(PipeOf(agent_));
  clocks_[pipe][pipe] = now() - 1;
}

Clock Hazards::Signal(Pipe pipe) const {
  Clock signal = clocks_[Index(pipe)];
  signal[Index(pipe)] = now();
  return signal;
}

void Hazards::Await(Pipe pipe, const Clock& signal) {
  for (int waiter = 0; waiter < kPipes; ++waiter) {
    // The scalar pipe issues everything, so what it waits for, all wait for.
    if (waiter != Index(pipe) && pipe != Pipe::kS) continue;
    for (int other = 0; other < kPipes; ++other) {
      clocks_[waiter][other] = std::max(clocks_[waiter][other], signal[other]);
    }
  }
}

void Hazards::AwaitAll() {
  for (Clock& clock : clocks_) clock.fill(now());
}

}  // namespace ascend_kernels::sim
