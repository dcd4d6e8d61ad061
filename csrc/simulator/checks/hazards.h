// Decides whether two accesses to a block of UB are ordered, with vector clocks.
//
// Instructions are numbered as they are issued. A pipe's clock says, for every pipe, up to which
// number that pipe's work is certain to be complete before this one starts anything more. Numbers
// go on rising from core to core, so what earlier cores left in the tables is simply old.
#pragma once

#include <array>
#include <optional>
#include <string>

#include "csrc/simulator/core/unified_buffer.h"

namespace ascend_kernels::sim {

using Stamp = int32_t;
using Clock = std::array<Stamp, kPipes>;

enum class Access : uint8_t { kRead, kWrite };

// A pipe, except that vector instructions on raw pointers count apart: auto-sync cannot see them.
enum class Agent : uint8_t { kS, kV, kMte2, kMte3, kRawV };

constexpr Pipe PipeOf(Agent agent) {
  return agent == Agent::kRawV ? Pipe::kV : static_cast<Pipe>(agent);
}

// An earlier access that may still be under way.
struct Conflict {
  Agent agent;
  Access access;
  Stamp stamp;
  int64_t address;
};

// Shared by the cores, which never run at the same time.
struct InstructionLog {
  static constexpr int kRemembered = 4096;
  // Global memory keeps a stamp and a pipe in 32 bits.
  static constexpr Stamp kMostStamps = (1 << 30) - 1;

  Stamp now = 0;
  std::array<Call, kRemembered> calls{};
};

class Hazards {
 public:
  explicit Hazards(InstructionLog& log) : log_(log) {}

  void Issue(Agent agent, const Call& call);
  // Numbers a call that accesses nothing.
  Stamp Number(const Call& call);

  Agent agent() const { return agent_; }
  Stamp now() const { return log_.now; }
  bool IsComplete(Pipe pipe, Stamp stamp) const { return stamp <= CompleteUpTo(pipe); }
  // Whether `waiter` starts its next instruction only after `pipe` has completed that one.
  bool Follows(Pipe waiter, Pipe pipe, Stamp stamp) const;
  std::string DescribeStamp(Stamp stamp) const;

  // These concern the instruction last issued, which must mark its writes before its reads.
  std::optional<Conflict> Find(int64_t begin, int64_t end, Access access) const;
  // An access of this kind by the vector pipe, numbered above `complete`.
  std::optional<Conflict> FindVector(int64_t begin, int64_t end, Access earlier,
                                     Stamp complete) const;
  void Mark(int64_t begin, int64_t end, Access access);
  void AwaitOwnPipe();

  Clock Signal(Pipe pipe) const;
  void Await(Pipe pipe, const Clock& signal);
  void AwaitAll();

 private:
  static constexpr int kAgents = 5;

  Stamp CompleteUpTo(Pipe pipe) const;
  std::optional<Conflict> Scan(Agent agent, Access earlier, int64_t begin, int64_t end,
                               Stamp complete) const;

  InstructionLog& log_;
  Agent agent_ = Agent::kS;
  std::array<Stamp, kAgents> latest_{};  // Before the present instruction.
  std::array<Clock, kPipes> clocks_{};
  Stamp stamps_[kAgents][2][kMostUbBlocks] = {};  // By agent, access and block.
};

}  // namespace ascend_kernels::sim
