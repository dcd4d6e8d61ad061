// Library routines, as the instructions that CANN expands them to, so that their cost, their
// barriers and their use of scratch space are all there.
#include <algorithm>
#include <cstring>

#include "csrc/simulator/checks/error.h"
#include "csrc/simulator/instructions/lanes.h"
#include "csrc/simulator/instructions/sweep.h"

namespace ascend_kernels::sim {
namespace {

Operand Advanced(Operand operand, int64_t elements) {
  operand.view.address += elements * BytesOf(operand.type);
  return operand;
}

uint64_t Combine(Op op, Type type, uint64_t a, uint64_t b) {
  uint64_t result = 0;
  const auto bytes = [](uint64_t& value) { return reinterpret_cast<uint8_t*>(&value); };
  Compute({op, 0, type, type}, bytes(result), {bytes(a), bytes(b)}, 1);
  return result;
}

uint64_t Multiple(Type type, uint64_t step, int32_t times) {
  uint64_t factor = 0;
  Convert(type, Type::kI32, Rounding::kEven, reinterpret_cast<uint8_t*>(&factor),
          reinterpret_cast<const uint8_t*>(&times), 1);
  return Combine(Op::kMul, type, step, factor);
}

uint64_t Term(Type type, uint64_t first, uint64_t step, int32_t index) {
  return Combine(Op::kAdd, type, first, Multiple(type, step, index));
}

// The 950 has one instruction for it.
void ProgressionInRegisters(Core& core, const Operand& dst, uint64_t first, uint64_t step,
                            int64_t count) {
  Elementwise(core.call, Op::kCopy, Counted(count), dst,
              {Operand::Kind::kScalar, dst.type, 0, 0, {}});
  for (int32_t i = 0; core.computes && i < count; ++i) {
    const uint64_t term = Term(dst.type, first, step, i);
    std::memcpy(core.ub.At(Advanced(dst, i).view.address), &term, BytesOf(dst.type));
  }
}

}  // namespace

void Progression(const Call& call, const Operand& dst, uint64_t first, uint64_t step,
                 int64_t count) {
  Core& core = Enter(call);
  InRange(call, "count", count, 1, INT32_MAX);
  if (core.arch() == Arch::k950) return ProgressionInRegisters(core, dst, first, step, count);
  const int bytes = BytesOf(dst.type);
  const int64_t block = kBlockBytes / bytes, repeat = kRepeatBytes / bytes;
  core.buffers.Check("dst", dst.view, count * bytes);

  // The scalar pipe writes one block. Adds then extends that to a repeat, and the repeat to all.
  const int64_t seeded = std::min(count, block);
  core.Issue(Agent::kS);
  core.Touch("dst", Access::kWrite, dst.view, seeded * bytes);
  for (int32_t i = 0; i < seeded; ++i) {
    const uint64_t term = Term(dst.type, first, step, i);
    if (core.computes) core.ub.Write(dst.view.address + i * bytes, &term, bytes);
    core.recorder->ScalarUbAccess();
  }
  // CANN fetches the id of this flag, so it is the one that the kernel's own FetchEventID gives.
  constexpr Event kSeeded{Pipe::kS, Pipe::kV};
  const int32_t id = core.FreeEventId(kSeeded, /*take=*/false);
  core.CheckFlagIsDown(kSeeded, id);
  core.Synchronise(kSeeded);
  core.NoteWait(kSeeded, id);
  for (int64_t done = seeded; done < count;) {
    const int64_t unit = done < repeat ? block : repeat, part = std::min(unit, count - done);
    const Operand increment{Operand::Kind::kScalar,        dst.type, 0, 0, {},
                            Multiple(dst.type, step, unit)};
    Elementwise(call, Op::kAdd, Counted(part), Advanced(dst, done), Advanced(dst, done - unit),
                increment);
    if (part == unit || unit == block) core.Barrier(Pipe::kV);
    done += part;
  }
}

void Xor(const Call& call, const Operand& dst, const Operand& a, const Operand& b,
         const View& scratch, int64_t count) {
  Core& core = Enter(call);
  InRange(call, "count", count, 1, INT32_MAX);
  const Sweep sweep = Sweep::Counted(kRepeatBytes / BytesOf(dst.type), count);
  for (const Strided& src : {Strided("src0", a, sweep), Strided("src1", b, sweep)}) {
    core.buffers.Check(src.role, src.view, src.end - src.view.address);
    CheckOverlap(sweep, {"dst", dst, sweep}, src, Overlap::kNone);
  }
  if (core.arch() == Arch::k950) return Elementwise(call, Op::kXor, Counted(count), dst, a, b);

  const int64_t most = scratch.bytes / BytesOf(dst.type) / kBlockBytes * kBlockBytes;
  if (most == 0) Fail("its scratch space of %u bytes is too small", scratch.bytes);
  Operand either = dst;
  either.view = scratch;
  for (int64_t done = 0; done < count; done += most) {
    const Extent part = Counted(std::min(most, count - done));
    const Operand out = Advanced(dst, done), x = Advanced(a, done), y = Advanced(b, done);
    Elementwise(call, Op::kAnd, part, out, x, y);
    Elementwise(call, Op::kOr, part, either, x, y);
    core.Barrier(Pipe::kV);
    Elementwise(call, Op::kNot, part, out, out);
    core.Barrier(Pipe::kV);
    Elementwise(call, Op::kAnd, part, out, either, out);
    core.Barrier(Pipe::kV);
  }
}

}  // namespace ascend_kernels::sim
