// The launch as the Ascend compiler spells it. The simulator has its own header of this name.
#pragma once

// The middle value is a pointer up to CANN 9.1.0 and a byte count after it. A literal 0 is both.
// clang-format off
#define ASCEND_LAUNCH(cores, stream, ...) __VA_ARGS__<<<cores, 0, stream>>>
// clang-format on
