// ACL's header, as torch_npu ships it, and the calls of CANN 8.5 and later that it can lack.
#pragma once

#include <acl/acl.h>

#include <cstdint>

extern "C" {

// torch_npu's wheels for CANN 8.5 leave this one out.
aclError aclmdlRICaptureThreadExchangeMode(aclmdlRICaptureMode* mode);

// From libruntime's rt_external_base.h: the last task that this thread put on any stream.
int32_t rtGetTaskIdAndStreamID(uint32_t* task_id, uint32_t* stream_id);

}  // extern "C"
