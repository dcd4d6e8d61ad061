// Start-up, the current device and what the chip is.
#include <cstdlib>
#include <cstring>
#include <stdexcept>
#include <string>

#include "runtime.h"

namespace stand_in {
namespace {

constexpr int kNoDevice = -1;
constexpr uint64_t kKiB = 1024, kMiB = 1024 * kKiB;
constexpr Chip kChips[] = {{"Ascend910B3", 40, 192 * kKiB - 256, 192 * kMiB},
                           {"Ascend950PR_9599", 64, 248 * kKiB, 128 * kMiB},
                           {"Ascend310P3", 8, 256 * kKiB, 16 * kMiB},
                           {"Ascend310B1", 1, 248 * kKiB, 4 * kMiB}};

int default_device = kNoDevice;
thread_local int chosen_device = kNoDevice;
char contexts[kDevices];

}  // namespace

const Chip& CurrentChip() {
  const char* soc = std::getenv("STAND_IN_SOC");
  for (const Chip& chip : kChips) {
    if (soc == nullptr || std::strcmp(soc, chip.soc) == 0) return chip;
  }
  throw std::invalid_argument(std::string("the stand-in runtime knows no ") + soc);
}

int CurrentDevice() { return chosen_device == kNoDevice ? default_device : chosen_device; }

extern "C" {

aclError aclInit(const char* config) {
  if (config != nullptr && std::strstr(config, "acl_default.json")) default_device = 0;
  return ACL_SUCCESS;
}

aclError aclsysGetCANNVersion(aclCANNPackageName, aclCANNPackageVersion* version) {
  std::strcpy(version->version, "9.1.0");
  return ACL_SUCCESS;
}

const char* aclrtGetSocName() { return CurrentChip().soc; }

aclError aclrtGetDeviceCount(uint32_t* count) {
  *count = kDevices;
  return ACL_SUCCESS;
}

aclError aclrtSetDevice(int32_t device) {
  if (device < 0 || device >= kDevices) return Fail(ACL_ERROR_RT_INVALID_DEVICEID);
  chosen_device = device;
  return ACL_SUCCESS;
}

aclError aclrtGetDevice(int32_t* device) {
  if (CurrentDevice() == kNoDevice) return Fail(ACL_ERROR_RT_CONTEXT_NULL);
  *device = CurrentDevice();
  return ACL_SUCCESS;
}

aclError aclrtSetCurrentContext(aclrtContext context) {
  return aclrtSetDevice(static_cast<int32_t>(static_cast<char*>(context) - contexts));
}

aclError aclrtGetCurrentContext(aclrtContext* context) {
  if (CurrentDevice() == kNoDevice) return Fail(ACL_ERROR_RT_CONTEXT_NULL);
  *context = &contexts[CurrentDevice()];
  return ACL_SUCCESS;
}

aclError aclrtGetSysParamOpt(aclSysParamOpt, int64_t* value) {
  *value = 0;
  return ACL_SUCCESS;
}

aclError aclrtDeviceCanAccessPeer(int32_t* can_access, int32_t, int32_t) {
  *can_access = 1;
  return ACL_SUCCESS;
}

aclError aclGetDeviceCapability(uint32_t, aclDeviceInfo what, int64_t* value) {
  *value = what == ACL_DEVICE_INFO_L2_SIZE ? CurrentChip().l2_bytes : CurrentChip().cores;
  return ACL_SUCCESS;
}

}  // extern "C"
}  // namespace stand_in
