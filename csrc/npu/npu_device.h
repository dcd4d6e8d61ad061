// The Device that runs kernels on one NPU, through torch_npu's streams and task queue.
#pragma once

#include <cstdint>
#include <string>

#include "csrc/ops/device.h"

namespace ascend_kernels {

// libkernels_npu.so. It is never unloaded, since a queued launch may still point into it.
class KernelLibrary {
 public:
  explicit KernelLibrary(const std::string& path);
  void* Find(const std::string& symbol) const;
  LaunchFunction FindLaunch(const char* kernel) const;

 private:
  void* handle_;
};

class NpuDevice final : public Device {
 public:
  // Throws the cause if a test kernel does not run correctly there.
  NpuDevice(const KernelLibrary& library, int8_t index);
  Platform GetPlatform() const override;
  void Launch(LaunchRequest request) override;

 private:
  KernelLibrary library_;
  int8_t index_;
  LaunchFunction trap_;
  Platform platform_;
};

}  // namespace ascend_kernels
