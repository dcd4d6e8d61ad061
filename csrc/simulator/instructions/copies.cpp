// DataCopy and DataCopyPad.
#include <cstring>

#include "csrc/simulator/checks/error.h"
#include "csrc/simulator/core/launch.h"
#include "csrc/simulator/instructions/lanes.h"

namespace ascend_kernels::sim {
namespace {

// The UB side of a copy.
struct Rows {
  Rows(const View& start, int64_t count, int64_t row_bytes, int64_t gap)
      : view(start), count(count), bytes(WholeBlocks(row_bytes)), pitch(bytes + gap) {}

  int64_t Address(int64_t row) const { return view.address + row * pitch; }
  int64_t End() const { return Address(count - 1) + bytes; }

  void Touch(Core& core, const char* role, Access access) const {
    if (pitch == bytes) return core.Touch(role, access, view, count * bytes);
    core.buffers.Check(role, view, End() - view.address);
    core.Touch(role, access, view.address, End(), [&](auto visit) {
      for (int64_t row = 0; row < count; ++row) visit(Address(row), Address(row) + bytes);
    });
  }

  View view;
  int64_t count, bytes, pitch;
};

bool IsEmpty(const Core& core, const Bursts& bursts) {
  if (bursts.count > 0 && bursts.bytes > 0) return false;
  if (core.arch() == Arch::k310P) Fail("this chip does not define a copy of nothing");
  return true;
}

timing::Transfer Timed(Core& core, uintptr_t address, int64_t pitch, const Bursts& bursts,
                       bool bypass_l2) {
  return {core.memory->BaseOf(address),        address,  pitch, static_cast<uint32_t>(bursts.count),
          static_cast<uint32_t>(bursts.bytes), bypass_l2};
}

void Pad(UnifiedBuffer& ub, int64_t begin, int64_t end, int element_bytes, const Padding& padding) {
  // With no padding asked for, the rest of a block gets a value that no kernel should rely on.
  if (!padding.fill || padding.left + padding.right == 0) return ub.Forget(begin, end - begin);
  for (int64_t at = begin; at < end; at += element_bytes) {
    std::memcpy(ub.At(at), &padding.value, element_bytes);
  }
  ub.SetUndefined(begin, end - begin, nullptr);
}

void CombineAtomically(const Core& core, uint8_t* dst, const uint8_t* src, int64_t bytes) {
  const auto [op, type] = core.atomic;
  if (reinterpret_cast<uintptr_t>(dst) % BytesOf(type) != 0 || bytes % BytesOf(type) != 0) {
    Fail("an atomic copy must be whole elements of the type that SetAtomic... named");
  }
  for (int64_t done = 0; done < bytes; done += kPieceLanes) {
    const int lanes = std::min<int64_t>(kPieceLanes, bytes - done) / BytesOf(type);
    Compute({op, 0, type, type, core.saturates}, dst + done, {dst + done, src + done}, lanes);
  }
}

void CheckDisjoint(const Rows& dst, const Rows& src) {
  if (dst.view.address == src.view.address && dst.pitch == src.pitch) return;
  for (int64_t d = 0, s = 0; d < dst.count && s < src.count;) {
    if (dst.Address(d) + dst.bytes <= src.Address(s)) {
      ++d;
    } else if (src.Address(s) + src.bytes <= dst.Address(d)) {
      ++s;
    } else {
      Fail("illegal overlap: burst %ld of dst overlaps burst %ld of src", d, s);
    }
  }
}

}  // namespace

void CopyIn(const Call& call, const View& dst, const GmPointer& src, Type type,
            const Bursts& bursts, const Padding& asked) {
  Core& core = Enter(call);
  Padding padding = asked;
  // A call's own value overwrites the register of SetPadValue.
  if (padding.fill) core.pad_value = {};
  if (core.pad_value) padding = {true, padding.left, padding.right, *core.pad_value};
  if (IsEmpty(core, bursts)) return;
  const int element_bytes = BytesOf(type);
  const int64_t left = padding.left * element_bytes, pitch = bursts.bytes + bursts.src_gap;
  const Rows rows(dst, bursts.count, left + bursts.bytes + padding.right * element_bytes,
                  bursts.dst_gap);
  core.launch->polling.BeforeRead(core, Way::kCopy, src.address);
  core.Issue(Agent::kMte2);
  rows.Touch(core, "dst", Access::kWrite);
  core.recorder->Load(Timed(core, src.address, pitch, bursts, src.bypass_reads));
  if (!core.computes) return;
  for (int64_t row = 0; row < rows.count; ++row) {
    const uintptr_t from = src.address + row * pitch;
    const int64_t to = rows.Address(row);
    core.memory->Read(core.hazards, from, bursts.bytes);
    if (rows.bytes > bursts.bytes) {
      Pad(core.ub, to, to + left, element_bytes, padding);
      const int64_t end = to + left + bursts.bytes;
      Pad(core.ub, end, to + rows.bytes, element_bytes, padding);
    }
    core.ub.Write(to + left, reinterpret_cast<const void*>(from), bursts.bytes);
  }
}

void CopyOut(const Call& call, const GmPointer& dst, const View& src, const Bursts& bursts) {
  Core& core = Enter(call);
  if (IsEmpty(core, bursts)) return;
  const int64_t pitch = bursts.bytes + bursts.dst_gap;
  const Rows rows(src, bursts.count, bursts.bytes, bursts.src_gap);
  core.launch->polling.BeforeWrite(core, dst.address, (bursts.count - 1) * pitch + bursts.bytes);
  core.Issue(Agent::kMte3);
  rows.Touch(core, "src", Access::kRead);
  core.recorder->Store(Timed(core, dst.address, pitch, bursts, dst.bypass_writes));
  if (!core.computes) return;
  const bool atomic = core.atomic.op != Op::kCopy;
  for (int64_t row = 0; row < rows.count; ++row) {
    const uintptr_t to = dst.address + row * pitch;
    atomic ? core.memory->Update(core.hazards, to, bursts.bytes)
           : core.memory->Write(core.hazards, to, bursts.bytes);
    if (const int64_t at = core.ub.FindUndefined(rows.Address(row), bursts.bytes); at >= 0) {
      Breach(
          "it stores UB that was never written, or was computed from UB that never was: "
          "byte %ld of burst %ld, at UB address %ld",
          at, row, rows.Address(row) + at);
    }
    uint8_t* const target = reinterpret_cast<uint8_t*>(to);
    const uint8_t* const source = core.ub.At(rows.Address(row));
    atomic ? CombineAtomically(core, target, source, bursts.bytes)
           : void(std::memcpy(target, source, bursts.bytes));
  }
}

void SetPadValue(uint64_t bits) { Running().pad_value = bits; }
void SetAtomic(Op op, Type type) { Running().atomic = {op, type}; }
Op AtomicOp() { return Running().atomic.op; }

void CopyWithinUb(const Call& call, const View& dst, const View& src, const Bursts& bursts) {
  Core& core = Enter(call);
  if (IsEmpty(core, bursts)) return;
  const Rows to(dst, bursts.count, bursts.bytes, bursts.dst_gap);
  const Rows from(src, bursts.count, bursts.bytes, bursts.src_gap);
  core.Issue(Agent::kV);
  to.Touch(core, "dst", Access::kWrite);
  from.Touch(core, "src", Access::kRead);

  // It moves a repeat's worth of one burst at a time.
  const int64_t per_burst = (bursts.bytes + kRepeatBytes - 1) / kRepeatBytes;
  const auto timed = [&](const Rows& rows) {
    const int64_t stride = per_burst == 1 ? rows.pitch / kBlockBytes : kRepeatBlocks;
    return timing::Operand{
        static_cast<uint32_t>(rows.view.address), 1, static_cast<uint16_t>(stride),
        static_cast<uint16_t>(std::min<int64_t>(rows.bytes / kBlockBytes, kRepeatBlocks))};
  };
  core.recorder->Vector({timing::Op::kSimple,
                         4,
                         static_cast<uint32_t>(per_burst * bursts.count),
                         timed(to),
                         {timed(from)}});
  if (!core.computes) return;
  CheckDisjoint(to, from);
  for (int64_t row = 0; row < bursts.count; ++row) {
    core.ub.Move(to.Address(row), from.Address(row), bursts.bytes);
  }
}

}  // namespace ascend_kernels::sim
