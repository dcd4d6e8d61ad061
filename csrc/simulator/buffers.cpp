#include "csrc/simulator/buffers.h"

#include <algorithm>

#include "csrc/simulator/error.h"
#include "csrc/simulator/unified_buffer.h"

namespace ascend_kernels::sim {
namespace {
constexpr size_t kMostBuffers = 64;
}

void Buffers::StartCore(int64_t ub_bytes) {
  ReleaseAll();
  ub_bytes_ = ub_bytes;
  peak_bytes_ = 0;
}

void Buffers::ReleaseAll() {
  pipe = nullptr;
  queues.clear();
  buffers_.clear();
}

int32_t Buffers::Allocate(int64_t bytes) {
  if (pipe == nullptr) Fail("the TPipe has been destroyed");
  if (bytes <= 0) Fail("a buffer needs at least one byte, got %ld", bytes);
  const int64_t begin = allocated_bytes();
  if (bytes > ub_bytes_ - begin) {
    Fail("UB overflow: %ld bytes are asked for and %ld of %ld are left", bytes, ub_bytes_ - begin,
         ub_bytes_);
  }
  if (buffers_.size() == kMostBuffers) Fail("a kernel has at most %zu buffers", kMostBuffers);
  buffers_.push_back({begin, begin + WholeBlocks(bytes)});
  peak_bytes_ = std::max(peak_bytes_, allocated_bytes());
  return static_cast<int32_t>(buffers_.size()) - 1;
}

View Buffers::ViewOf(int32_t index) const {
  const Buffer& buffer = buffers_[index];
  return {buffer.begin, static_cast<uint32_t>(buffer.end - buffer.begin), index};
}

View Buffers::ViewAt(int64_t address) const {
  if (address < 0 || address >= ub_bytes_) Fail("a pointer lies outside UB");
  const auto owner = std::partition_point(buffers_.begin(), buffers_.end(),
                                          [&](const Buffer& b) { return b.end <= address; });
  if (owner == buffers_.end()) return {address, 0, View::kNoBuffer};
  return {address, 0, static_cast<int32_t>(owner - buffers_.begin())};
}

View Buffers::Spare() const {
  const int64_t begin = allocated_bytes();
  if (begin == ub_bytes_) Fail("UB overflow: it needs scratch space, and InitBuffer left none");
  return {begin, static_cast<uint32_t>(ub_bytes_ - begin), View::kNoBuffer};
}

void Buffers::Check(const char* role, const View& view, int64_t bytes, int64_t alignment) {
  if (view.buffer == View::kUnset) Fail("%s is a LocalTensor that was never given a buffer", role);
  if (view.buffer >= static_cast<int32_t>(buffers_.size())) {
    Fail("%s belongs to a TPipe that has been reset or destroyed", role);
  }
  if ((view.address & (alignment - 1)) != 0) {
    Fail("%s is at UB address %ld, which is not aligned to %ld bytes", role, view.address,
         alignment);
  }
  const int64_t end = view.address + bytes;
  if (view.buffer == View::kNoBuffer) {
    if (end > ub_bytes_) Fail("UB overflow: %s ends at byte %ld of %ld", role, end, ub_bytes_);
    peak_bytes_ = std::max(peak_bytes_, end);
    return;
  }
  const Buffer& buffer = buffers_[view.buffer];
  if (end > buffer.end) {
    Fail("UB overflow: %s ends at byte %ld of a buffer of %ld", role, end - buffer.begin,
         buffer.end - buffer.begin);
  }
  if (buffer.state == Buffer::State::kFree) {
    Fail("%s is used after %s", role, Describe(buffer.changed_by).c_str());
  }
}

}  // namespace ascend_kernels::sim
