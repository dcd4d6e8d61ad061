// What the headers call in the simulator library. All but RunOnCores act on the running core, and
// any of them throws SimulatorError when a check fails.
#pragma once

#include "instruction.h"

namespace ascend_kernels::sim {

// Refers to a callable that outlives it. <functional> would double a small kernel's compile time.
class Closure {
 public:
  template <typename Function>
  Closure(const Function& function)
      : function_(&function), call_([](const void* f) { (*static_cast<const Function*>(f))(); }) {}
  void operator()() const { call_(function_); }

 private:
  const void* function_;
  void (*call_)(const void*);
};

ASCEND_SIM_API void RunOnCores(int64_t cores, Closure kernel);
ASCEND_SIM_API int64_t CoreIndex();
ASCEND_SIM_API int64_t CoreCount();
[[noreturn]] ASCEND_SIM_API void Reject(const Call& call, const char* problem);
[[noreturn]] ASCEND_SIM_API void RejectValue(const Call& call, const char* name, int64_t value,
                                             int64_t least, int64_t most);

ASCEND_SIM_UNCHARGED inline int64_t InRange(const Call& call, const char* name, int64_t value,
                                            int64_t least, int64_t most) {
  if (value < least || value > most) RejectValue(call, name, value, least, most);
  return value;
}

ASCEND_SIM_API uint16_t HalfBits(float value);
ASCEND_SIM_API float HalfValue(uint16_t bits);
ASCEND_SIM_API uint16_t BFloat16Bits(float value);

// Buffers and queues.
ASCEND_SIM_API void OpenPipe(const Call& call, void* pipe);
ASCEND_SIM_API void ClosePipe(const Call& call, const void* pipe) noexcept;
ASCEND_SIM_API void ResetPipe(const Call& call, void* pipe);
ASCEND_SIM_API void* OpenedPipe(const Call& call);
// Without an address, each takes the next bytes of the TPipe.
ASCEND_SIM_API int64_t InitPool(const Call& call, int64_t bytes);
ASCEND_SIM_API View InitBuffer(const Call& call, int64_t bytes, int64_t address = -1);
ASCEND_SIM_API int32_t InitQueue(const Call& call, Event filled, int depth, int64_t buffers,
                                 int64_t bytes, int64_t address = -1);
// Waits until the queues in that range of UB are done with their buffers.
ASCEND_SIM_API void ResetPool(const Call& call, int64_t begin, int64_t end);
ASCEND_SIM_API View SpareUb(const Call& call);
ASCEND_SIM_API bool& HasAllocator();
ASCEND_SIM_API View AllocTensor(const Call& call, int32_t queue);
ASCEND_SIM_API void EnQue(const Call& call, int32_t queue, const View& tensor);
ASCEND_SIM_API View DeQue(const Call& call, int32_t queue);
ASCEND_SIM_API void FreeTensor(const Call& call, int32_t queue, const View& tensor);
struct QueueCounts {
  int32_t enqueued, idle;
};
ASCEND_SIM_API QueueCounts CountTensors(const Call& call, int32_t queue);

// Synchronisation.
ASCEND_SIM_API void SetFlag(const Call& call, Event event, int32_t id);
ASCEND_SIM_API void WaitFlag(const Call& call, Event event, int32_t id);
ASCEND_SIM_API void Barrier(Pipe pipe);
ASCEND_SIM_API void BarrierAll();
ASCEND_SIM_API int32_t FreeEventId(const Call& call, Event event, bool take);
ASCEND_SIM_API void ReleaseEventId(const Call& call, Event event, int32_t id);

// Between cores. A core arrives once the pipe `after` has finished its work so far.
ASCEND_SIM_API void Arrive(const Call& call, const Meeting& meeting, Pipe after);
ASCEND_SIM_API void AwaitArrivals(const Call& call, const Meeting& meeting, int64_t arrivals);
// The call drains all pipes, and polls `count` flags in global memory, a block each, through UB.
ASCEND_SIM_API void UseFlags(const Call& call, uintptr_t flags, int64_t count, bool start_at_zero,
                             const View& staging, int64_t staging_blocks);
ASCEND_SIM_API void CheckFlags(const Call& call, uintptr_t flags, int64_t count,
                               bool start_at_zero);
// How copies combine with what global memory holds: kAdd, kMax, kMin, or kCopy for not at all.
ASCEND_SIM_API void SetAtomic(Op op, Type type);
ASCEND_SIM_API Op AtomicOp();
// One line of the core's cache, or all if `address` is 0.
ASCEND_SIM_API void CleanCache(const Call& call, uintptr_t address);
ASCEND_SIM_API uint8_t*& SystemWorkspace();

// The scalar pipe.
ASCEND_SIM_API uint64_t ReadResult(const Call& call, ResultRegister which, bool waits = false);
ASCEND_SIM_API uintptr_t UbPointer(const Call& call, const View& tensor);
ASCEND_SIM_API View UbView(const Call& call, uintptr_t pointer);
ASCEND_SIM_API uint64_t GetValue(const Call& call, const View& element, int bytes);
ASCEND_SIM_API void SetValue(const Call& call, const View& element, int bytes, uint64_t value);
ASCEND_SIM_API uint64_t GetGmValue(const Call& call, uintptr_t address, int bytes);
ASCEND_SIM_API void SetGmValue(const Call& call, uintptr_t address, int bytes, uint64_t value);
ASCEND_SIM_API uint64_t ReadUncached(const Call& call, uintptr_t address, int bytes);
ASCEND_SIM_API void WriteUncached(const Call& call, uintptr_t address, int bytes, uint64_t value);
ASCEND_SIM_API void FenceScalarWrites();
ASCEND_SIM_API uint64_t CastScalar(Type to, Type from, Rounding rounding, uint64_t bits);

// Debugging. A dump shows `count` elements, as rows of `columns` unless that is 0.
ASCEND_SIM_API void Print(const char* format, const Printed* arguments, int count);
ASCEND_SIM_API void Dump(const Call& call, Type type, const View& tensor, uint32_t label,
                         int64_t count, int64_t columns);
ASCEND_SIM_API void Dump(const Call& call, Type type, const GmPointer& tensor, uint32_t label,
                         int64_t count, int64_t columns);

// Copies.
ASCEND_SIM_API void SetPadValue(uint64_t bits);
ASCEND_SIM_API void CopyIn(const Call& call, const View& dst, const GmPointer& src, Type type,
                           const Bursts& bursts, const Padding& padding);
ASCEND_SIM_API void CopyOut(const Call& call, const GmPointer& dst, const View& src,
                            const Bursts& bursts);
ASCEND_SIM_API void CopyWithinUb(const Call& call, const View& dst, const View& src,
                                 const Bursts& bursts);

// The vector pipe.
ASCEND_SIM_API uint64_t GetControl();
ASCEND_SIM_API void SetControl(const Call& call, uint64_t bits);
ASCEND_SIM_API void SetCastScale(float scale);
ASCEND_SIM_API void SetMaskMode(bool counter);
ASCEND_SIM_API void SetMask(uint64_t high, uint64_t low);
ASCEND_SIM_API void Elementwise(const Call& call, Operation operation, const Extent& extent,
                                const Operand& dst, const Operand& a, const Operand& b = {},
                                const Operand& c = {});
ASCEND_SIM_API void FillWithFirst(const Call& call, const Extent& extent, const Operand& dst,
                                  const View& src);
ASCEND_SIM_API void CopyRepeats(const Call& call, const Extent& extent, const Operand& dst,
                                const Operand& src);
ASCEND_SIM_API void Brcb(const Call& call, const Operand& dst, const View& src, int64_t repeats);
ASCEND_SIM_API void Gather(const Call& call, const Extent& extent, const Operand& dst,
                           const View& src, const View& offsets);
ASCEND_SIM_API void GatherBlocks(const Call& call, const Operand& dst, const View& src,
                                 const View& offsets, int64_t repeats);
// One repeat, into and out of the register that holds a comparison.
ASCEND_SIM_API void CompareIntoRegister(const Call& call, Operation operation, const Extent& extent,
                                        const Operand& a, const Operand& b);
ASCEND_SIM_API void StoreComparison(const Call& call, const View& dst);
// `pattern` is a tensor of bits or the number of a built-in pattern. Returns the lanes kept.
ASCEND_SIM_API uint64_t GatherMask(const Call& call, const View& dst, const Operand& src,
                                   const Operand& pattern, int64_t repeats, bool counted,
                                   int64_t lanes);
struct Transposition {
  static constexpr int kRows = 16;
  View dst[kRows], src[kRows];
  Type type;
  int64_t repeats, dst_stride, src_stride;
  bool by_pointer;  // Auto-sync does not see such operands.
};
ASCEND_SIM_API void Transpose(const Call& call, const Transposition& transposition);
// `dst_stride` counts what one repeat leaves.
ASCEND_SIM_API void Reduce(const Call& call, const Reduction& reduction, const Extent& extent,
                           const View& dst, int64_t dst_stride, const Operand& src);
ASCEND_SIM_API void ReduceAll(const Call& call, Op op, const Extent& extent, const View& dst,
                              const Operand& src, const View& work, bool with_index);
// A run is 32 pairs.
ASCEND_SIM_API void SortRuns(const Call& call, Type type, const View& dst, const View& scores,
                             const View& indices, int64_t repeats);
ASCEND_SIM_API void MergeLists(const Call& call, const Merge& merge);
ASCEND_SIM_API void MergeRuns(const Call& call, Type type, const View& pairs, const View& work,
                              int64_t runs);
ASCEND_SIM_API void Progression(const Call& call, const Operand& dst, uint64_t first, uint64_t step,
                                int64_t count);
ASCEND_SIM_API void Xor(const Call& call, const Operand& dst, const Operand& a, const Operand& b,
                        const View& scratch, int64_t count);
// Without `scratch` these take what the TPipe has left.
ASCEND_SIM_API void Activate(const Call& call, Activation activation, const Operand& dst,
                             const Operand& src, const View* scratch, int64_t count);
ASCEND_SIM_API void Broadcast(const Call& call, const Operand& dst, const View& src,
                              const View* scratch, const uint32_t (&dst_shape)[2],
                              const uint32_t (&src_shape)[2], int axis);
ASCEND_SIM_API void TransposeMatrices(const Call& call, const Operand& dst, const View& src,
                                      const View& scratch, int64_t scratch_bytes, int64_t matrices,
                                      int64_t rows, int64_t columns);

}  // namespace ascend_kernels::sim
