// Runs a row program (op_kernel/rows/program.h) over tensors, on any target.
#pragma once

#include "csrc/cpu/instruction_set.h"
#include "csrc/cpu/rows.h"
#include "csrc/ops/declaration.h"

namespace ascend_kernels::ops {

void PlanRows(Target& target, const char* kernel, uint32_t variant, const rows::Problem& problem);

// `kernel` picks the program by its kVariant.
template <typename Program>
void RunRows(Target& target, const char* kernel, const rows::Call& call) {
  RequireKernelFor(kernel, call.elements[0]->dtype);
  const rows::Problem problem(rows::kDeclared<Program>, call);
  if (!target.IsCpu()) return PlanRows(target, kernel, Program::kVariant, problem);
  cpu::RunRows(cpu::KernelsFor<cpu::ProgramKernels<Program>>(problem.dtype), problem,
               target.Threads());
}

}  // namespace ascend_kernels::ops
