// How the functional simulator tells the timing model what each core issued.
//
//   timing::Recorder recorder(chip, cores);
//   recorder.Core(i).Vector(...);  // and so on, in the program order of core i
//   const timing::Result result = recorder.Finish();
//
// Cores may be recorded in any order, and different cores from different threads.
#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <vector>

namespace ascend_kernels::timing {

enum class Chip : uint8_t { k910B, k910B3, k910B4, k910B4_1, kA3, k950, k310P };

// S, V, MTE2 and MTE3.
enum class Pipe : uint8_t { kScalar, kVector, kLoad, kStore };
inline constexpr int kPipes = 4;

// Vector instructions, grouped by what they cost. A library routine (Xor, Erf, CreateVecIndex...)
// is recorded as the instructions that it expands to.
enum class Op : uint8_t {
  // Add Sub Mul Max Min And Or AddRelu, their scalar forms, Abs Relu Not, shifts, Compare, Select,
  // Reciprocal, Rsqrt, Duplicate, Brcb, Copy and UB-to-UB DataCopy. In a register scope also Xor,
  // Arange and Interleave.
  kSimple,
  kIntegerArithmetic,  // Add, Sub, Mul, Mull and their scalar forms, on 32-bit integers.
  kCast,
  kIntegerCast,  // To or from a 32-bit or 64-bit integer.
  kExp,
  kLn,
  kSqrt,
  kDiv,
  kAxpy,
  kFusedMulAdd,  // And MulDstAdd.
  kMulAddDst,
  kGather,
  kGatherMask,
  kReduceRepeat,  // And ReduceSum.
  kReduceBlock,
  kSort,       // Sort32 and MrgSort; a repeat is 32 pairs.
  kTranspose,  // TransDataTo5HD; give the first address of each list.
  // The rest occur in register scopes only.
  kLoad,
  kStore,
  kMask,  // CreateMask, UpdateMask and logic on masks.
  kMemoryBarrier,
};
inline constexpr int kOps = static_cast<int>(Op::kMemoryBarrier) + 1;

// Block b of repeat r is at byte address + 32 * (r * repeat_stride + b * block_stride) of UB.
struct Operand {
  uint32_t address = 0;
  uint16_t block_stride = 1;
  uint16_t repeat_stride = 8;
  // Blocks touched by one repeat: 4 on the narrow side of a 2:1 Cast, 1 for a bit mask or the
  // source of Brcb, fewer than 8 under a short mask, and 0 where there is no such operand.
  uint16_t blocks = 0;
};

struct VectorInstruction {
  Op op = Op::kSimple;
  uint8_t element_bytes = 4;  // Of the widest operand.
  uint32_t repeats = 0;       // A count form has ceil(count * element_bytes / 256).
  Operand dst;
  // Without dst, even where the instruction accumulates into it. The third is Select's bit mask.
  std::array<Operand, 3> src;
  // The elements of an elementwise call in its count form, if the compiler may fuse such calls.
  uint32_t fusable_count = 0;
};

// Names an instruction of the open register scope, or none if it is 0.
using Producer = uint32_t;
inline constexpr int kRegisterSources = 5;
using Producers = std::array<Producer, kRegisterSources>;

// A copy between GM and UB. Burst i starts at gm_address + i * gm_pitch.
struct Transfer {
  // Only offsets from `gm_base` matter, so that times do not depend on the host's allocator.
  // It is the start of the tensor's storage, which a device aligns to 512 bytes.
  uint64_t gm_base = 0;
  uint64_t gm_address = 0;
  int64_t gm_pitch = 0;
  uint32_t bursts = 1;
  uint32_t burst_bytes = 0;
  bool bypass_l2 = false;
};

// One core's instructions. The model adds the barriers that the compiler would insert between
// dependent vector instructions, and the scalar cost of issuing each call.
class __attribute__((visibility("default"))) CoreRecorder {
 public:
  struct State;
  explicit CoreRecorder(State* state) : state_(state) {}

  // Takes the frame from which the kernel is called. Its code is then charged for being fetched.
  void StartKernel(uintptr_t frame);

  void Vector(const VectorInstruction& instruction);
  void Load(const Transfer& transfer);
  void Store(const Transfer& transfer);

  // A register scope of the 950: one Register() for each instruction executed in it, then
  // EndScope().
  // `element_bytes` is that of the widest operand; a load or store of two registers counts twice.
  Producer Register(Op op, uint32_t element_bytes, const Producers& sources = {});
  void EndLoop();
  void EndScope();

  // Flags, those inside queues included. A wait pairs with the oldest unconsumed set of the same
  // (from, to, id), and is ignored if there is none.
  void SetFlag(Pipe from, Pipe to, uint32_t id);
  void WaitFlag(Pipe from, Pipe to, uint32_t id);
  void Barrier(Pipe pipe);
  void BarrierAll();

  // Between cores. The scalar pipe waits for every arrival that any core records for that round;
  // the rounds of a launch are numbered from 0. `polled` is for flags in global memory.
  void Arrive(Pipe after, uint32_t round);
  void AwaitArrivals(uint32_t round, bool polled);

  // One GetValue or SetValue. Where the compiler would synchronise the scalar pipe with another
  // for it, record that set and wait first.
  void ScalarUbAccess();
  void ScalarGmAccess(uint64_t gm_base, uint64_t gm_address);
  // The bookkeeping of one call on a TPipe or a queue, without its flag.
  void QueueCall();
  // One comparison in the kernel's own code.
  void Branch();

  // The scalar pipe's time so far, if no copy had to queue. It decides which core runs next, and
  // is no part of the result.
  double EarliestNs() const;
  void NotBefore(double ns);
  void AwaitMemory(double loads);
  // Roughly what the core's work has cost the simulator in time and memory, in scalar reads of GM.
  double Effort(bool computes) const;

 private:
  State* state_;
};

// A stretch of time in which a pipe was at work.
struct Span {
  uint32_t core;
  Pipe pipe;
  float start_us;
  float duration_us;
};

struct Result {
  double time_us = 0;       // The whole task on an empty L2, launch included.
  double sustained_us = 0;  // The same in a stream of kernels, with the L2 that those leave.
  double launch_us = 0;     // What an empty kernel on as many cores takes.
  // Busy time by Pipe, averaged over cores. A copy is busy while it stalls on memory.
  std::array<double, kPipes> pipe_us{};
  double memory_us = 0;  // What the shared memory needs at its full speed, write-back included.
  uint64_t bytes_read = 0;
  uint64_t bytes_written = 0;
  std::vector<Span> timeline;  // The first few thousand spans of the first and the last core.
};

// One launch. `cores` counts blocks: those beyond the chip's cores run in further waves.
class __attribute__((visibility("default"))) Recorder {
 public:
  Recorder(Chip chip, uint32_t cores);
  ~Recorder();

  CoreRecorder& Core(uint32_t index);
  Result Finish();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

// The sustained time of the fastest kernel that only reads and writes this many contiguous bytes.
__attribute__((visibility("default"))) double PlainCopyUs(Chip chip, uint64_t bytes_read,
                                                          uint64_t bytes_written);

}  // namespace ascend_kernels::timing
