// Moves a few words between GM and the scalar unit. They go by way of UB, because the scalar unit's
// own cache is coherent with neither the copy engines nor the other cores.
#pragma once

#include "op_kernel/common/row_copy.h"
#include "op_kernel/sample/reducer.h"

namespace ascend_kernels::sampling {

class Mailbox {
 public:
  __aicore__ inline explicit Mailbox(const Local<uint32_t>& words) : words_(words) {}

  // Goes once before all the requests that one AwaitRequests ends.
  __aicore__ inline void StartRequests() { HandOver<AscendC::HardEvent::S_MTE2>(); }

  // Asks for `count` words, which will lie from word `at`, the start of a block.
  __aicore__ inline void Request(uint32_t at, const Global<uint32_t>& from, uint32_t count) {
    CopyRows<Direction::kLoad>(words_[at], from, count, Rows{1, 0, 0});
  }

  __aicore__ inline void AwaitRequests() { HandOver<AscendC::HardEvent::MTE2_S>(); }

  template <typename Value>
  __aicore__ inline Value Read(uint32_t at) const {
    WordsOf<Value> raw;
    for (uint32_t i = 0; i < raw.kCount; ++i) raw.words[i] = words_.GetValue(at + i);
    return BitCast<Value>(raw);
  }

  template <typename Value>
  __aicore__ inline Value Fetch(const Global<uint32_t>& from) {
    StartRequests();
    Request(0, from, WordsOf<Value>::kCount);
    AwaitRequests();
    return Read<Value>(0);
  }

  template <typename Value>
  __aicore__ inline void Send(const Global<uint32_t>& to, const Value& value) {
    const auto raw = BitCast<WordsOf<Value>>(value);
    for (uint32_t i = 0; i < raw.kCount; ++i) words_.SetValue(i, raw.words[i]);
    HandOver<AscendC::HardEvent::S_MTE3>();
    CopyRows<Direction::kStore>(words_, to, raw.kCount, Rows{1, 0, 0});
    HandOver<AscendC::HardEvent::MTE3_S>();
  }

 private:
  template <typename Value>
  struct WordsOf {
    static constexpr uint32_t kCount = sizeof(Value) / sizeof(uint32_t);
    uint32_t words[kCount];
  };

  Local<uint32_t> words_;
};

}  // namespace ascend_kernels::sampling
