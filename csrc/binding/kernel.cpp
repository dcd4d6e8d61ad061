#include "csrc/binding/kernel.h"

#include "op_host/errors.h"

namespace py = pybind11;

namespace ascend_kernels {
namespace {

// A full cache starts afresh. The calls that matter then pay for one plan in this many new ones.
constexpr size_t kMaxPlans = 1024;

const Backend* FindBackend(const py::list& backends, py::handle first) {
  for (const py::handle item : backends) {
    const Backend& backend = item.cast<const Backend&>();
    if (backend.access.IsOrdinary(first.ptr())) return &backend;
  }
  return nullptr;
}

}  // namespace

py::object BoundKernel::TryCall(const py::list& backends, const py::tuple& args) {
  const Backend* backend = FindBackend(backends, args[0]);
  if (backend == nullptr) return py::none();
  const size_t output_count = declaration_.parameters.size() - args.size();
  Call call(declaration_, *backend);
  if (!call.Read(args, output_count, /*vetted=*/1) || !call.FindDevice()) return py::none();

  const CallKey key = call.Key();
  py::tuple outputs(output_count);
  std::shared_ptr<const Known> known;
  if (const auto found = known_.find(key); found != known_.end()) {
    known = found->second;
    for (size_t i = 0; known && i < known->outputs.size(); ++i) {
      outputs[i] = call.Allocate(i, known->outputs[i]);
    }
  } else {
    known = Learn(call, args, outputs);
    Remember(key, known);
  }
  if (!known) return py::none();
  if (known->detour) return known->detour(*args);
  try {
    call.Run(known->plan);
  } catch (const StridedError&) {
    // The CPU plans nothing, so its refusal comes only now.
    outputs = py::tuple();
    known = Detour(around_strides_(*args));
    Remember(key, known);
    return known->detour(*args);
  } catch (const UnsupportedError&) {
    Remember(key, nullptr);
    return py::none();
  }
  ++runs_;
  return output_count == 1 ? py::object(outputs[0]) : py::object(outputs);
}

std::shared_ptr<const BoundKernel::Known> BoundKernel::Learn(Call& call, const py::tuple& args,
                                                             py::tuple& outputs) const {
  const py::object prepared = prepare_(*args);
  if (PyCallable_Check(prepared.ptr())) return Detour(prepared);
  if (prepared.is_none() || !call.Read(outputs = prepared, 0, /*vetted=*/ops::kMaxParameters))
    return nullptr;
  auto known = std::make_shared<Known>();
  for (size_t i = 0; i < outputs.size(); ++i) known->outputs.push_back(call.TensorAt(i));
  try {
    known->plan = call.MakePlan();
  } catch (const StridedError&) {
    outputs = py::tuple();
    return Detour(around_strides_(*args));
  } catch (const UnsupportedError&) {
    return nullptr;
  }
  return known;
}

std::shared_ptr<const BoundKernel::Known> BoundKernel::Detour(py::object function) {
  return std::make_shared<Known>(Known{{}, {}, std::move(function)});
}

void BoundKernel::Remember(const CallKey& key, std::shared_ptr<const Known> known) {
  if (known_.size() >= kMaxPlans) known_.clear();
  known_.insert_or_assign(key, std::move(known));
}

void BoundKernel::Run(const Backend& backend, const py::tuple& values) {
  Call call(declaration_, backend);
  if (values.size() != declaration_.parameters.size() ||
      !call.Read(values, 0, /*vetted=*/ops::kMaxParameters) || !call.FindDevice()) {
    throw py::type_error("the arguments do not match the operator's native declaration");
  }
  call.Run(call.MakePlan());
  ++runs_;
}

}  // namespace ascend_kernels
