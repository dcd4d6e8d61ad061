// Runs a row program on the CPU.
#pragma once

#include "csrc/cpu/row_kernels.h"
#include "op_host/row_problem.h"

namespace ascend_kernels::cpu {

// Throws std::out_of_range, before anything is written, for an index outside its limit.
void RunRows(const RowKernels& kernels, const rows::Problem& problem, int threads);

}  // namespace ascend_kernels::cpu
