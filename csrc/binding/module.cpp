// ascend_kernels._native: the one binding of every operator, for every backend.
#include <link.h>
#include <pybind11/stl.h>

#include "csrc/binding/host_access.h"
#include "csrc/binding/kernel.h"
#include "csrc/cpu/instruction_set.h"
#include "op_host/errors.h"

namespace py = pybind11;

namespace ascend_kernels {
namespace {

// How many shared libraries the process has loaded so far.
PyObject* LibrariesLoaded(PyObject* /*self*/, PyObject* /*no arguments*/) {
  unsigned long long count = 0;
  const auto read = [](dl_phdr_info* first, size_t, void* result) {
    *static_cast<unsigned long long*>(result) = first->dlpi_adds;
    return 1;
  };
  dl_iterate_phdr(read, &count);
  return PyLong_FromUnsignedLongLong(count);
}

// Every call asks, so this one does without pybind11's overhead.
PyMethodDef bare_functions[] = {{"libraries_loaded", LibrariesLoaded, METH_NOARGS, nullptr}, {}};

}  // namespace

PYBIND11_MODULE(_native, module) {
  py::register_local_exception<StridedError>(module, "StridedError");
  py::register_local_exception<UnsupportedError>(module, "UnsupportedError");
  PyModule_AddFunctions(module.ptr(), bare_functions);
  module.def("host_access", MakeHostAccess);
  module.def("instruction_sets", cpu::InstructionSets);
  module.def("use_instruction_set", cpu::UseInstructionSet);
  py::class_<Backend>(module, "Backend")
      .def(py::init<py::capsule, py::object>())
      .def("attach", [](Backend& backend, int index, py::capsule device) {
        backend.devices[index] = std::move(device);
      });
  py::class_<BoundKernel>(module, "Kernel")
      .def(py::init<const std::string&, py::function, py::function>())
      .def("try_call", &BoundKernel::TryCall)
      .def("run", &BoundKernel::Run)
      .def_property_readonly("plans", &BoundKernel::Plans)
      .def_property_readonly("runs", &BoundKernel::Runs);
}

}  // namespace ascend_kernels
