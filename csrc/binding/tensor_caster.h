// Lets a bound function take a torch.Tensor as a TensorView, without linking torch.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "op_host/tensor_view.h"

namespace pybind11::detail {

template <>
struct type_caster<ascend_kernels::TensorView> {
  PYBIND11_TYPE_CASTER(ascend_kernels::TensorView, const_name("torch.Tensor"));

  bool load(handle tensor, bool /*convert*/) {
    if (tensor.is_none()) return false;
    const Names& names = GetNames();
    const object dtype = tensor.attr(names.dtype);
    if (dtype.is(names.float32)) {
      value.dtype = ascend_kernels::DType::kFloat32;
    } else if (dtype.is(names.float16)) {
      value.dtype = ascend_kernels::DType::kFloat16;
    } else if (dtype.is(names.bfloat16)) {
      value.dtype = ascend_kernels::DType::kBFloat16;
    } else {
      return false;
    }
    value.address = Call(tensor, names.data_ptr).cast<uintptr_t>();
    value.sizes = Integers(tensor.attr(names.shape));
    value.strides = Integers(Call(tensor, names.stride));
    return true;
  }

 private:
  // Looked up once: a small call is mostly this conversion.
  struct Names {
    object dtype, data_ptr, shape, stride, float32, float16, bfloat16;
  };

  static const Names& GetNames() {
    PYBIND11_CONSTINIT static gil_safe_call_once_and_store<Names> names;
    const auto look_up = [] {
      const auto intern = [](const char* text) {
        return reinterpret_steal<object>(PyUnicode_InternFromString(text));
      };
      const module_ torch = module_::import("torch");
      return Names{intern("dtype"),       intern("data_ptr"),    intern("shape"),
                   intern("stride"),      torch.attr("float32"), torch.attr("float16"),
                   torch.attr("bfloat16")};
    };
    return names.call_once_and_store_result(look_up).get_stored();
  }

  static object Call(handle tensor, handle method) {
    PyObject* result = PyObject_CallMethodNoArgs(tensor.ptr(), method.ptr());
    if (result == nullptr) throw error_already_set();
    return reinterpret_steal<object>(result);
  }

  static std::vector<int64_t> Integers(const object& sequence) {
    const tuple items = sequence;
    std::vector<int64_t> numbers;
    numbers.reserve(items.size());
    for (const handle item : items) numbers.push_back(item.cast<int64_t>());
    return numbers;
  }
};

}  // namespace pybind11::detail
