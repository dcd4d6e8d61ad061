#include "csrc/npu/known_answer.h"

#include <c10/util/ScopeExit.h>

#include <array>
#include <stdexcept>
#include <string>

#include "csrc/npu/cann.h"
#include "csrc/npu/refusal.h"
#include "op_kernel/known_answer/known_answer_tiling.h"

namespace ascend_kernels {
namespace {

constexpr uint32_t kCores = 2;
constexpr KnownAnswerTiling kTiling = {20250607, 128};

// `what` went wrong, with all that the runtime says of it. Asking clears the runtime's error.
[[noreturn]] void Fail(std::string what) {
  const char* message = aclGetRecentErrMsg();
  if (message != nullptr && *message != '\0') what += std::string(": ") + message;
  aclrtGetLastError(ACL_RT_THREAD_LEVEL);
  throw std::runtime_error(what);
}

void Check(const char* step, aclError error) {
  if (error != ACL_SUCCESS) Fail(std::string(step) + " gave error " + std::to_string(error));
}

}  // namespace

void CheckKnownAnswer(LaunchFunction launch) {
  // Otherwise a graph that is being captured would forbid the copies, on any stream.
  aclmdlRICaptureMode mode = ACL_MODEL_RI_CAPTURE_MODE_RELAXED;
  const bool relaxed = aclmdlRICaptureThreadExchangeMode(&mode) == ACL_SUCCESS;
  aclrtStream stream = nullptr;
  void* out = nullptr;
  const auto clean_up = c10::make_scope_exit([&] {
    if (stream != nullptr) aclrtDestroyStream(stream);
    if (out != nullptr) aclrtFree(out);
    if (relaxed) aclmdlRICaptureThreadExchangeMode(&mode);
  });

  std::array<int32_t, kCores * kTiling.length> values{};
  constexpr size_t kBytes = sizeof(values);
  Check("aclrtCreateStream", aclrtCreateStream(&stream));
  Check("aclrtMalloc", aclrtMalloc(&out, kBytes, ACL_MEM_MALLOC_HUGE_FIRST));
  // Cleared, because the memory may still hold an earlier process's right answer.
  Check("aclrtMemcpy", aclrtMemcpy(out, kBytes, values.data(), kBytes, ACL_MEMCPY_HOST_TO_DEVICE));
  const KnownAnswerLaunch arguments{static_cast<uint8_t*>(out), kCores, kTiling};
  const bool launched = TryLaunch(launch, &arguments, stream);
  if (!launched) Check("its launch", aclrtPeekAtLastError(ACL_RT_THREAD_LEVEL));
  Check("waiting for it", aclrtSynchronizeStream(stream));
  Check("aclrtMemcpy", aclrtMemcpy(values.data(), kBytes, out, kBytes, ACL_MEMCPY_DEVICE_TO_HOST));
  for (size_t i = 0; i < values.size(); ++i) {
    const int32_t expected = kTiling.first + static_cast<int32_t>(i / kTiling.length);
    if (values[i] == 0) Fail("it left its output unwritten");
    if (values[i] != expected) {
      Fail("it wrote " + std::to_string(values[i]) + " for " + std::to_string(expected));
    }
  }
  // Every later launch would be taken for a refused one.
  if (!launched) Fail("it ran, but the runtime reported no task for it");
}

}  // namespace ascend_kernels
