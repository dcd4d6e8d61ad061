#include "csrc/simulator/timing/recorder.h"

#include <algorithm>
#include <unordered_set>
#include <utility>

#include "csrc/simulator/timing/chip_model.h"
#include "csrc/simulator/timing/register_scope.h"
#include "csrc/simulator/timing/trace.h"
#include "csrc/simulator/timing/vector_cost.h"
#include "csrc/simulator/timing/visited_code.h"

namespace ascend_kernels::timing {

using Kind = Step::Kind;

struct CoreRecorder::State {
  struct RaisedFlag {
    Pipe from;
    Pipe to;
    uint32_t id;
    Token token;
    double earliest_ns;
  };

  State(const ChipModel& model, bool is_first_on_core) : chip(model), is_cold(is_first_on_core) {}

  void SpendScalar(double cycles) {
    const double ns = cycles / chip.cycles_per_ns;
    delay_ns += ns;
    trace.scalar_busy_ns += ns;
    Earliest(Pipe::kScalar) += ns;
  }

  // For all but flags and barriers, which are one instruction each.
  void RunCode(double cycles) {
    SpendScalar(cycles);
    if (!is_cold || !code.IsAtNewPlace()) return;
    // The cores take their turns by `Earliest`, and a kernel's results must not depend on this.
    const double stall_ns = chip.fetch.StallNs(code.places());
    delay_ns += stall_ns;
    trace.scalar_busy_ns += stall_ns;
  }

  // When the pipe could have finished what it has been given so far.
  double& Earliest(Pipe pipe) {
    double& ns = earliest_ns[static_cast<int>(pipe)];
    return ns = std::max(ns, earliest_ns[static_cast<int>(Pipe::kScalar)]);
  }

  void NotBefore(Pipe pipe, double ns) { Earliest(pipe) = std::max(Earliest(pipe), ns); }

  std::deque<Step>& StepsOf(Pipe pipe) { return trace.steps[static_cast<int>(pipe)]; }

  void Append(Pipe pipe, Kind kind, Token token = kCoreStart) {
    ++steps_appended;
    StepsOf(pipe).push_back({kind, token, resumed, 0, delay_ns});
  }

  // Adds to the vector pipe's open run of instructions, so that a tile is one step. The run is
  // said to be issued at the latest moment at which none of its instructions would be late.
  void Compute(double cycles) {
    std::deque<Step>& steps = StepsOf(Pipe::kVector);
    if (steps.empty() || steps.back().kind != Kind::kCompute || steps.back().resumed != resumed) {
      Append(Pipe::kVector, Kind::kCompute);
      run_ns = 0;
    }
    Step& run = steps.back();
    run.delay_ns = std::max(run.delay_ns, delay_ns - run_ns);
    run_ns += cycles / chip.cycles_per_ns;
    run.work_ns = static_cast<float>(run_ns);
    Earliest(Pipe::kVector) += cycles / chip.cycles_per_ns;
    vector_cycles += cycles;
  }

  // On the 950, a classic call is a register scope of its own unless it joins the call before it.
  void CallOnRegisters(const VectorInstruction& call) {
    const VectorModel& model = chip.vector;
    if (loop.Admits(call)) return Compute(loop.Add(model, call));
    DrainVector();
    loop = CallLoop(call.fusable_count);
    const auto& result_cycles = model.scope.result_cycles;
    Compute(result_cycles[static_cast<int>(Op::kLoad)] + result_cycles[static_cast<int>(call.op)] +
            std::max(loop.Add(model, call), InstructionCycles(model, call)));
    undrained = true;
  }

  void DrainVector() {
    loop = CallLoop();
    if (!undrained) return;
    undrained = false;
    in_flight.Clear();
    Compute(chip.vector.drain_cycles);
  }

  void Copy(Pipe pipe, const Transfer& transfer, uint64_t& total_bytes) {
    RunCode(chip.scalar.copy_call);
    if (transfer.bursts == 0 || transfer.burst_bytes == 0) return;
    const uint64_t bytes = uint64_t{transfer.bursts} * transfer.burst_bytes;
    total_bytes += bytes;
    Earliest(pipe) += bytes / std::max(chip.copy.hit_bytes_per_ns, chip.copy.store_bytes_per_ns);
    trace.transfers[static_cast<int>(pipe)].push_back(transfer);
    Append(pipe, Kind::kCopy);
  }

  Token Signal(Pipe pipe) {
    if (pipe == Pipe::kVector) DrainVector();
    Append(pipe, Kind::kSignal, trace.tokens);
    return trace.tokens++;
  }

  void Wait(Pipe pipe, Token token) {
    if (pipe == Pipe::kVector) loop = CallLoop();
    Append(pipe, Kind::kWait, token);
    if (pipe != Pipe::kScalar) return;
    resumed = Signal(Pipe::kScalar);
    delay_ns = 0;
  }

  void WaitForAllPipes() {
    for (Pipe pipe : {Pipe::kVector, Pipe::kLoad, Pipe::kStore}) {
      Wait(Pipe::kScalar, Signal(pipe));
      NotBefore(Pipe::kScalar, Earliest(pipe));
    }
  }

  const ChipModel& chip;
  const bool is_cold;  // A later block finds the code that the first one fetched.
  VisitedCode code;
  Trace trace;
  Token resumed = kCoreStart;
  double delay_ns = 0;
  double run_ns = 0;
  InFlight in_flight;
  CallLoop loop;
  RegisterScope scope;
  bool undrained = false;
  std::vector<RaisedFlag> raised;
  std::unordered_set<uint64_t> cached_lines;  // Of GM, by the scalar unit.
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;
  std::array<double, kPipes> earliest_ns{};
  double steps_appended = 0, vector_cycles = 0;
};

void CoreRecorder::StartKernel(uintptr_t frame) { state_->code.StartAt(frame); }

void CoreRecorder::Vector(const VectorInstruction& instruction) {
  const VectorModel& model = state_->chip.vector;
  state_->RunCode(state_->chip.scalar.vector_call);
  if (instruction.repeats == 0) return;
  if (model.has_registers) return state_->CallOnRegisters(instruction);
  const bool drains = state_->in_flight.AddAfterBarrier(instruction);
  const double drain_cycles = drains && state_->undrained ? model.drain_cycles : 0;
  state_->Compute(drain_cycles + InstructionCycles(model, instruction));
  state_->undrained = true;
}

void CoreRecorder::Load(const Transfer& transfer) {
  state_->Copy(Pipe::kLoad, transfer, state_->bytes_read);
}

void CoreRecorder::Store(const Transfer& transfer) {
  state_->Copy(Pipe::kStore, transfer, state_->bytes_written);
}

Producer CoreRecorder::Register(Op op, uint32_t element_bytes, const Producers& sources) {
  return state_->scope.Add(op, element_bytes, sources);
}

void CoreRecorder::EndLoop() { state_->scope.EndLoop(); }

void CoreRecorder::EndScope() {
  state_->RunCode(state_->chip.scalar.vector_call);
  state_->DrainVector();
  state_->Compute(std::exchange(state_->scope, {}).Cycles(state_->chip.vector));
  state_->undrained = true;
}

void CoreRecorder::SetFlag(Pipe from, Pipe to, uint32_t id) {
  state_->SpendScalar(state_->chip.scalar.flag);
  state_->raised.push_back({from, to, id, state_->Signal(from), state_->Earliest(from)});
}

void CoreRecorder::WaitFlag(Pipe from, Pipe to, uint32_t id) {
  state_->SpendScalar(state_->chip.scalar.flag);
  auto& raised = state_->raised;
  const auto flag = std::find_if(raised.begin(), raised.end(), [&](const auto& candidate) {
    return candidate.from == from && candidate.to == to && candidate.id == id;
  });
  if (flag == raised.end()) return;
  state_->Wait(to, flag->token);
  state_->NotBefore(to, flag->earliest_ns);
  raised.erase(flag);
}

void CoreRecorder::Barrier(Pipe pipe) {
  state_->SpendScalar(state_->chip.scalar.flag);
  if (pipe == Pipe::kVector) {
    state_->DrainVector();
  } else {
    state_->Append(pipe, Kind::kBarrier);
  }
}

void CoreRecorder::BarrierAll() {
  state_->SpendScalar(state_->chip.scalar.flag);
  state_->WaitForAllPipes();
}

void CoreRecorder::Arrive(Pipe after, uint32_t round) {
  state_->SpendScalar(state_->chip.scalar.flag);
  if (after == Pipe::kVector) state_->DrainVector();
  state_->Append(after, Kind::kArrive, round);
  state_->trace.arrivals.push_back(round);
}

void CoreRecorder::AwaitArrivals(uint32_t round, bool polled) {
  const LaunchModel& model = state_->chip.launch;
  state_->Append(Pipe::kScalar, Kind::kMeet, round);
  state_->StepsOf(Pipe::kScalar).back().work_ns =
      polled ? model.polled_meeting_ns : model.meeting_ns;
  state_->Wait(Pipe::kScalar, kCoreStart);
}

void CoreRecorder::ScalarUbAccess() { state_->RunCode(state_->chip.scalar.ub_access); }

void CoreRecorder::ScalarGmAccess(uint64_t gm_base, uint64_t gm_address) {
  constexpr uint64_t kCacheLineBytes = 64;
  const ChipModel& chip = state_->chip;
  const uint64_t line = gm_address - (gm_address - gm_base) % kCacheLineBytes;
  const bool misses = state_->cached_lines.insert(line).second;
  state_->RunCode(misses ? chip.copy.miss_latency_ns * chip.cycles_per_ns : chip.scalar.gm_access);
}

void CoreRecorder::QueueCall() { state_->RunCode(state_->chip.scalar.queue_call); }

void CoreRecorder::Branch() {
  state_->RunCode(state_->chip.scalar.branch);
  state_->loop = CallLoop();  // The compiler fuses only calls that always run together.
}

double CoreRecorder::EarliestNs() const { return state_->Earliest(Pipe::kScalar); }

void CoreRecorder::NotBefore(double ns) { state_->NotBefore(Pipe::kScalar, ns); }

void CoreRecorder::AwaitMemory(double loads) {
  state_->Earliest(Pipe::kScalar) += loads * state_->chip.copy.miss_latency_ns;
}

double CoreRecorder::Effort(bool computes) const {
  constexpr double kPerStep = 8, kBytesPerUnit = 64;  // A step stays in memory until the end.
  const State& core = *state_;
  const double scalar_cycles = core.trace.scalar_busy_ns * core.chip.cycles_per_ns;
  const double data = core.vector_cycles + (core.bytes_read + core.bytes_written) / kBytesPerUnit;
  return scalar_cycles / core.chip.scalar.gm_access + kPerStep * core.steps_appended +
         (computes ? data : 0);
}

struct Recorder::State {
  const ChipModel& chip;
  std::deque<CoreRecorder::State> states;
  std::vector<CoreRecorder> cores;
};

Recorder::Recorder(Chip chip, uint32_t cores) : state_(new State{ModelOf(chip), {}, {}}) {
  for (uint32_t core = 0; core < cores; ++core) {
    state_->cores.emplace_back(
        &state_->states.emplace_back(state_->chip, core < state_->chip.cores));
  }
}

Recorder::~Recorder() = default;

CoreRecorder& Recorder::Core(uint32_t index) { return state_->cores.at(index); }

Result Recorder::Finish() {
  std::vector<Trace*> traces;
  for (CoreRecorder::State& core : state_->states) {
    core.WaitForAllPipes();
    traces.push_back(&core.trace);
  }
  Result result = Schedule(state_->chip, traces);
  for (const CoreRecorder::State& core : state_->states) {
    result.bytes_read += core.bytes_read;
    result.bytes_written += core.bytes_written;
  }
  return result;
}

}  // namespace ascend_kernels::timing
