// The one symbol by which the host reaches a kernel (csrc/ops/device.h).
#pragma once

#include "op_kernel/common/dtype.h"

// Entries name the types of their template parameters in full, because the Ascend compiler repeats
// that text in host code of its own.
//
// Exports `name`, which calls Launch<dtype>(const Arguments&, void* stream).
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
    }                                                                                              \
  }
