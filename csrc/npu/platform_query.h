// How the binding learns the chip's sizes from libkernels_npu.so, which alone links CANN's
// platform libraries.
#pragma once

#include "op_host/platform.h"

// Fills in all but `arch`. False if CANN cannot describe the chip.
extern "C" __attribute__((visibility("default"))) bool ascend_query_platform(
    ascend_kernels::Platform* platform);
