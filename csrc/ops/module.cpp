// The Python module _ascend.
#include "csrc/binding/tensor_caster.h"
#include "csrc/ops/operators.h"
#include "op_host/errors.h"

namespace py = pybind11;

namespace ascend_kernels::ops {
namespace {

template <typename... Arguments>
void Bind(py::module_& module, const char* name, void (*op)(Device&, Arguments...)) {
  module.def(name, [op](const py::capsule& capsule, Arguments... arguments) {
    auto* device = static_cast<Device*>(PyCapsule_GetPointer(capsule.ptr(), kDeviceCapsule));
    if (device == nullptr) throw py::error_already_set();
    const py::gil_scoped_release release;
    op(*device, arguments...);
  });
}

}  // namespace

PYBIND11_MODULE(_ascend, module) {
  py::register_local_exception<StridedError>(module, "StridedError");
  py::register_local_exception<UnsupportedError>(module, "UnsupportedError");
  Bind(module, "geglu", Geglu);
  Bind(module, "geglu_grad", GegluGrad);
  Bind(module, "gelu_mul", GeluMul);
  Bind(module, "gelu_mul_grad", GeluMulGrad);
  Bind(module, "erf", Erf);
  Bind(module, "erf_grad", ErfGrad);
  Bind(module, "add_relu", AddRelu);
  Bind(module, "add_relu_grad", AddReluGrad);
  Bind(module, "rotary", Rotary);
  Bind(module, "rotary_table_grad", RotaryTableGrad);
  Bind(module, "exponential", Exponential);
}

}  // namespace ascend_kernels::ops
