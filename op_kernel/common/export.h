// The one symbol by which the host reaches a kernel (csrc/ops/device.h).
#pragma once

#include "kernel_launch.h"
#include "op_kernel/common/dtype.h"

// The Ascend compiler's front end treats entries and launches specially, so they keep to the forms
// of Huawei's samples. A launch is written out in the .asc file, in no macro and no header. An
// entry's template parameters are named numbers or enums, whose types are spelt in full, because
// the compiler repeats that text in host code of its own.
//
// Exports `name`, which calls Launch<dtype>(const Arguments&, void* stream). For any other dtype it
// launches nothing. It cannot throw, as it may run on torch_npu's queue, so Target::Launch
// (csrc/ops/target.h) raises that error while the call is still being planned.
#define ASCEND_EXPORT_KERNEL(name, Arguments, Launch)                                              \
  extern "C" __attribute__((visibility("default"))) void ascend_launch_##name(const void* untyped, \
                                                                              void* stream) {      \
    const Arguments& arguments = *static_cast<const Arguments*>(untyped);                          \
    switch (arguments.dtype) {                                                                     \
      case DType::kFloat32:                                                                        \
        return Launch<DType::kFloat32>(arguments, stream);                                         \
      case DType::kFloat16:                                                                        \
        return Launch<DType::kFloat16>(arguments, stream);                                         \
      case DType::kBFloat16:                                                                       \
        return Launch<DType::kBFloat16>(arguments, stream);                                        \
      default:                                                                                     \
        return;                                                                                    \
    }                                                                                              \
  }
