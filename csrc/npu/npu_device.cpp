#include "csrc/npu/npu_device.h"

#include <c10/core/DeviceGuard.h>
#include <dlfcn.h>
#include <torch_npu/csrc/core/npu/NPUStream.h>
#include <torch_npu/csrc/framework/OpCommand.h>

#include <algorithm>
#include <atomic>
#include <memory>
#include <stdexcept>
#include <thread>

#include "csrc/npu/known_answer.h"
#include "csrc/npu/platform_query.h"
#include "csrc/npu/refusal.h"

namespace ascend_kernels {
namespace {

c10::Device Npu(int8_t index) { return {c10::DeviceType::PrivateUse1, index}; }

// `false` keeps torch_npu from waiting until its task queue is empty.
aclrtStream CurrentStream() { return c10_npu::getCurrentNPUStream().stream(false); }

// A launch that may run later, on the queue's thread, and so owns its arguments. It holds no
// tensor: the allocator reuses a freed block only for later work on the same stream.
struct Task {
  const char* kernel;
  LaunchFunction launch, trap;
  std::vector<uint64_t> arguments;
  int8_t device;
  aclrtStream stream;
  std::thread::id caller = std::this_thread::get_id();
  std::atomic<bool> started = false;

  std::string Name() const { return std::string("ascend::") + kernel; }

  // The fence orders this after the count of owners, which a shared_ptr reads in no order.
  bool HasStarted() const {
    std::atomic_thread_fence(std::memory_order_acquire);
    return started;
  }

  aclError Run() {
    started = true;
    if (TryLaunch(launch, arguments.data(), stream)) return ACL_SUCCESS;
    // Without the queue, torch_npu raises this code before the operator returns.
    if (std::this_thread::get_id() == caller) return RefusalCode();
    return StopDevice(Name(), device, stream, trap);
  }
};

}  // namespace

KernelLibrary::KernelLibrary(const std::string& path) : handle_(dlopen(path.c_str(), RTLD_NOW)) {
  if (handle_ == nullptr) throw std::runtime_error(dlerror());
}

void* KernelLibrary::Find(const std::string& symbol) const {
  void* address = dlsym(handle_, symbol.c_str());
  if (address == nullptr) throw std::runtime_error("the NPU kernel library lacks " + symbol);
  return address;
}

LaunchFunction KernelLibrary::FindLaunch(const char* kernel) const {
  return reinterpret_cast<LaunchFunction>(Find(std::string(kLaunchPrefix) + kernel));
}

NpuDevice::NpuDevice(const KernelLibrary& library, int8_t index)
    : library_(library),
      index_(index),
      trap_(library.FindLaunch("refusal_trap")),
      platform_{static_cast<Arch>(ASCEND_KERNELS_ARCH), 0, 0, 0} {
  const c10::DeviceGuard guard(Npu(index_));
  CurrentStream();  // torch_npu waits for this to give the thread a context and the device streams.
  const auto query =
      reinterpret_cast<decltype(&ascend_query_platform)>(library_.Find("ascend_query_platform"));
  if (!query(&platform_)) throw std::runtime_error("CANN reports no core count or UB size");
  CheckKnownAnswer(library_.FindLaunch("known_answer"));
}

Platform NpuDevice::GetPlatform() const {
  Platform platform = platform_;
  // The 310P's vector cores are separate units, not the AI cores on which its kernels run.
  if (platform.arch == Arch::k310P) return platform;
  const c10::DeviceGuard guard(Npu(index_));
  uint32_t limit = 0;
  const aclError error =
      aclrtGetStreamResLimit(CurrentStream(), ACL_RT_DEV_RES_VECTOR_CORE, &limit);
  if (error == ACL_SUCCESS && limit > 0) platform.cores = std::min(platform.cores, limit);
  return platform;
}

void NpuDevice::Launch(LaunchRequest request) {
  const c10::DeviceGuard guard(Npu(index_));
  const std::shared_ptr<Task> task(new Task{request.kernel, library_.FindLaunch(request.kernel),
                                            trap_, std::move(request.arguments), index_,
                                            CurrentStream()});
  at_npu::native::OpCommand::RunOpApiV2(task->Name(), [task] { return task->Run(); });
  // Once torch_npu has raised the failure of a queued task, it neither runs nor keeps later ones.
  if (task.use_count() == 1 && !task->HasStarted()) {
    throw std::runtime_error(task->Name() + " cannot run: an earlier error has stopped " +
                             "torch_npu's task queue for npu:" + std::to_string(index_));
  }
}

}  // namespace ascend_kernels
