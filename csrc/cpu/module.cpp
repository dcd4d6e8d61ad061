#include "csrc/binding/tensor_caster.h"
#include "csrc/cpu/instruction_set.h"
#include "csrc/cpu/operators.h"

PYBIND11_MODULE(_cpu, module) {
  namespace cpu = ascend_kernels::cpu;
  const pybind11::call_guard<pybind11::gil_scoped_release> without_gil;
  module.def("geglu", cpu::Geglu, without_gil);
  module.def("geglu_grad", cpu::GegluGrad, without_gil);
  module.def("gelu_mul", cpu::GeluMul, without_gil);
  module.def("gelu_mul_grad", cpu::GeluMulGrad, without_gil);
  module.def("erf", cpu::Erf, without_gil);
  module.def("erf_grad", cpu::ErfGrad, without_gil);
  module.def("add_relu", cpu::AddRelu, without_gil);
  module.def("add_relu_grad", cpu::AddReluGrad, without_gil);
  module.def("rotary", cpu::Rotary, without_gil);
  module.def("rotary_table_grad", cpu::RotaryTableGrad, without_gil);
  module.def("exponential", cpu::Exponential, without_gil);
  module.def("instruction_sets", cpu::InstructionSets);
  module.def("use_instruction_set", cpu::UseInstructionSet);
}
