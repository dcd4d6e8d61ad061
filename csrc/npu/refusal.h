// A launch returns nothing. This finds out whether the runtime refused it, and keeps the user from
// reading the outputs that it then never wrote.
#pragma once

#include <string>

#include "csrc/npu/cann.h"
#include "csrc/ops/device.h"

namespace ascend_kernels {

// Whether the kernel reached the stream.
bool TryLaunch(LaunchFunction launch, const void* arguments, aclrtStream stream);

// The code to report for the launch that was just refused. Asking writes a line to CANN's run log.
aclError RefusalCode();

// For a refusal on the task queue's thread, when the operator has already returned its outputs.
// Makes every later wait for the device fail, and gives what the task should return.
//
// Returning the code alone would not do. torch_npu empties its queue before it records a failure,
// so a wait can miss it, and after raising it once, it drops all later work in silence.
aclError StopDevice(const std::string& refused, int8_t device, aclrtStream stream,
                    LaunchFunction trap);

}  // namespace ascend_kernels
