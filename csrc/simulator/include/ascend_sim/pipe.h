// TPipe, TQue and TBuf: who owns which part of UB, and when.
#pragma once

#include "system.h"
#include "tensor.h"

namespace AscendC {

using TEventID = int8_t;
using TBufHandle = uint8_t*;

template <TPosition kFrom, TPosition kTo, int32_t kDepth, auto kConfig = 0>
class TQueBind {
  static_assert(kDepth > 0, "TQue: the simulator has no queues of depth 0");
  static constexpr bool kLoaded = kTo == TPosition::VECIN || kFrom == TPosition::VECIN;
  static constexpr bool kStored = kFrom == TPosition::VECOUT || kTo == TPosition::VECOUT;
  static_assert(kLoaded || kStored, "TQue: the position must be VECIN or VECOUT");

 public:
  template <typename T>
  LocalTensor<T> AllocTensor(ASCEND_SIM_SITE) {
    return LocalTensor<T>(sim::AllocTensor({"AllocTensor", site}, id_));
  }

  template <typename T>
  bool EnQue(const LocalTensor<T>& tensor, ASCEND_SIM_SITE) {
    sim::EnQue({"EnQue", site}, id_, tensor.view());
    return true;
  }

  template <typename T>
  LocalTensor<T> DeQue(ASCEND_SIM_SITE) {
    return LocalTensor<T>(sim::DeQue({"DeQue", site}, id_));
  }

  void DeQue(ASCEND_SIM_SITE) { sim::DeQue({"DeQue", site}, id_); }

  template <typename T>
  void FreeTensor(LocalTensor<T>& tensor, ASCEND_SIM_SITE) {
    sim::FreeTensor({"FreeTensor", site}, id_, tensor.view());
  }

  int32_t GetTensorCountInQue(ASCEND_SIM_SITE) {
    return sim::CountTensors({"GetTensorCountInQue", site}, id_).enqueued;
  }
  bool HasTensorInQue(ASCEND_SIM_SITE) { return GetTensorCountInQue(site) > 0; }
  bool VacantInQue(ASCEND_SIM_SITE) { return GetTensorCountInQue(site) < kDepth; }
  bool HasIdleBuffer(ASCEND_SIM_SITE) {
    return sim::CountTensors({"HasIdleBuffer", site}, id_).idle > 0;
  }

  // For a pool of the kernel's own. The simulator needs a queue's buffers to be adjacent.
  void InitStartBufHandle(TBufHandle, uint8_t buffers, uint32_t /*bytes*/) { buffers_ = buffers; }
  void InitBufHandle(const void* /*pool*/, uint32_t index, TBufHandle, uint32_t address,
                     uint32_t bytes, ASCEND_SIM_SITE) {
    const sim::Call call{"InitBufHandle", site};
    if (index == 0) Init(call, buffers_, bytes, address_ = address);
    if (address != address_ + index * bytes) sim::Reject(call, "the buffers are not adjacent");
  }

 private:
  friend class TPipe;

  void Init(const sim::Call& call, int64_t buffers, int64_t bytes, int64_t address = -1) {
    const sim::Event filled{kLoaded ? sim::Pipe::kMte2 : sim::Pipe::kV,
                            kStored ? sim::Pipe::kMte3 : sim::Pipe::kV};
    id_ = sim::InitQueue(call, filled, kDepth, buffers, bytes, address);
  }

  int32_t id_ = -1;
  uint32_t buffers_ = 0, address_ = 0;
};

template <TPosition kPosition, int32_t kDepth, auto kConfig = 0>
class TQue : public TQueBind<kPosition, kPosition, kDepth, kConfig> {};

template <TPosition kPosition = TPosition::LCM>
class TBuf {
 public:
  template <typename T>
  LocalTensor<T> Get(ASCEND_SIM_SITE) {
    return Part<T>({"Get", site}, view_.bytes * 8 / detail::kBitsOf<T>, 0);
  }

  template <typename T>
  LocalTensor<T> Get(uint32_t elements, ASCEND_SIM_SITE) {
    return Part<T>({"Get", site}, elements, 0);
  }

  template <typename T>
  LocalTensor<T> GetWithOffset(uint32_t elements, uint32_t byte_offset, ASCEND_SIM_SITE) {
    return Part<T>({"GetWithOffset", site}, elements, byte_offset);
  }

  // A TBuf takes a queue's calls, but orders nothing.
  template <typename T>
  LocalTensor<T> AllocTensor(ASCEND_SIM_SITE) {
    return Get<T>(site);
  }
  template <typename T>
  LocalTensor<T> DeQue(ASCEND_SIM_SITE) {
    return Get<T>(site);
  }
  template <typename T>
  void EnQue(const LocalTensor<T>&) {}
  template <typename T>
  void FreeTensor(LocalTensor<T>&) {}

  void InitStartBufHandle(TBufHandle, uint8_t /*buffers*/, uint32_t /*bytes*/) {}
  void InitBufHandle(const void* /*pool*/, uint32_t /*index*/, TBufHandle, uint32_t address,
                     uint32_t bytes, ASCEND_SIM_SITE) {
    view_ = sim::InitBuffer({"InitBufHandle", site}, bytes, address);
  }

 private:
  friend class TPipe;

  template <typename T>
  ASCEND_SIM_UNCHARGED LocalTensor<T> Part(const sim::Call& call, int64_t elements,
                                           int64_t offset) const {
    if (view_.buffer == sim::View::kUnset) sim::Reject(call, "the TBuf has had no InitBuffer");
    if (offset % sim::kBlockBytes) sim::Reject(call, "the offset is not aligned to 32 bytes");
    const int64_t bytes = elements * detail::kBitsOf<T> / 8;
    sim::InRange(call, "the tensor's end in its buffer", offset + bytes, 0, view_.bytes);
    return LocalTensor<T>({view_.address + offset, static_cast<uint32_t>(bytes), view_.buffer});
  }

  sim::View view_;
};

class TPipe {
 public:
  TPipe(ASCEND_SIM_SITE) : site_(site) { sim::OpenPipe({"TPipe", site}, this); }
  ~TPipe() { sim::ClosePipe({"~TPipe", site_}, this); }
  TPipe(const TPipe&) = delete;
  TPipe& operator=(const TPipe&) = delete;

  template <typename Queue>
  bool InitBuffer(Queue& queue, detail::Argument<uint8_t> buffers, detail::Count bytes,
                  ASCEND_SIM_SITE) {
    queue.Init({"InitBuffer", site}, buffers.value, bytes.value);
    return true;
  }

  template <TPosition kPosition>
  bool InitBuffer(TBuf<kPosition>& buffer, detail::Count bytes, ASCEND_SIM_SITE) {
    buffer.view_ = sim::InitBuffer({"InitBuffer", site}, bytes.value);
    return true;
  }

  template <typename Pool>
  bool InitBufPool(Pool& pool, uint32_t bytes, ASCEND_SIM_SITE) {
    pool.ascend_sim_span.Place(sim::InitPool({"InitBufPool", site}, bytes), bytes);
    return true;
  }

  template <typename Pool, typename Shared>
  bool InitBufPool(Pool& pool, uint32_t bytes, Shared& shared, ASCEND_SIM_SITE) {
    pool.ascend_sim_span.Share({"InitBufPool", site}, shared.ascend_sim_span, bytes);
    return true;
  }

  template <HardEvent kEvent>
  TEventID AllocEventID(ASCEND_SIM_SITE) {
    return sim::FreeEventId({"AllocEventID", site}, detail::EventOf(kEvent), true);
  }

  template <HardEvent kEvent>
  void ReleaseEventID(TEventID id, ASCEND_SIM_SITE) {
    sim::ReleaseEventId({"ReleaseEventID", site}, detail::EventOf(kEvent), id);
  }

  TEventID FetchEventID(HardEvent event, ASCEND_SIM_SITE) {
    return sim::FreeEventId({"FetchEventID", site}, detail::EventOf(event), false);
  }

  template <HardEvent kEvent>
  TEventID FetchEventID(ASCEND_SIM_SITE) {
    return FetchEventID(kEvent, site);
  }

  void Destroy(ASCEND_SIM_SITE) { sim::ClosePipe({"Destroy", site}, this); }

  void Reset(ASCEND_SIM_SITE) { sim::ResetPipe({"Reset", site}, this); }

 private:
  sim::Site site_;
};

// All UB above the last InitBuffer, without reserving it.
template <typename T, TPosition kPosition>
bool PopStackBuffer(LocalTensor<T>& tensor, ASCEND_SIM_SITE) {
  tensor = LocalTensor<T>(sim::SpareUb({"PopStackBuffer", site}));
  return true;
}

}  // namespace AscendC

inline AscendC::TPipe* GetTPipePtr(ASCEND_SIM_SITE) {
  return static_cast<AscendC::TPipe*>(ascend_kernels::sim::OpenedPipe({"GetTPipePtr", site}));
}
