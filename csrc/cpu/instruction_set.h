// Chooses the kernels for the widest instruction set that this machine has.
#pragma once

#include <string>
#include <vector>

#include "csrc/cpu/kernel.h"
#include "op_kernel/common/dtype.h"

namespace ascend_kernels::cpu {

const Kernels& KernelsFor(DType dtype);

// Those that this machine can run, narrowest first. The last is the default.
std::vector<std::string> InstructionSets();

// For tests. Throws std::invalid_argument unless `name` is among InstructionSets().
void UseInstructionSet(const std::string& name);

}  // namespace ascend_kernels::cpu
