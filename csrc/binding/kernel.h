// A declaration as Python sees it, with the plans or detours of the calls that it has had.
#pragma once

#include <memory>
#include <string_view>
#include <unordered_map>

#include "csrc/binding/call.h"

namespace ascend_kernels {

class BoundKernel {
 public:
  // `prepare(*args)` checks a call and allocates its outputs, as a tuple. It may instead give a
  // detour, which is a function that does the whole call. It gives None for a call that has to take
  // the long way, which is also where errors are raised.
  // `around_strides(*args)` gives the detour for a call that has met a StridedError.
  BoundKernel(const std::string& name, pybind11::function prepare,
              pybind11::function around_strides)
      : declaration_(ops::FindDeclaration(name)),
        prepare_(std::move(prepare)),
        around_strides_(std::move(around_strides)) {}

  // Runs a call of ordinary tensors on one of `backends`, and returns the outputs: one bare, or
  // else a tuple. Returns None, having done nothing, for any other call.
  pybind11::object TryCall(const pybind11::list& backends, const pybind11::tuple& args);

  // Runs a call that Python has checked. `values` are the outputs and then the arguments.
  void Run(const Backend& backend, const pybind11::tuple& values);

  size_t Plans() const { return known_.size(); }
  uint64_t Runs() const { return runs_; }

 private:
  struct Known {
    std::vector<TensorView> outputs;
    ops::Plan plan;
    pybind11::object detour;  // If there is one, it stands in for the two above.
  };

  struct Hash {
    size_t operator()(const CallKey& key) const {
      const auto* bytes = reinterpret_cast<const char*>(key.data());
      return std::hash<std::string_view>()({bytes, key.size() * sizeof(key[0])});
    }
  };

  // Null for a call that takes the long way.
  std::shared_ptr<const Known> Learn(Call& call, const pybind11::tuple& args,
                                     pybind11::tuple& outputs) const;
  static std::shared_ptr<const Known> Detour(pybind11::object function);
  void Remember(const CallKey& key, std::shared_ptr<const Known> known);

  const ops::Declaration& declaration_;
  const pybind11::function prepare_, around_strides_;
  // The GIL guards it. A running call shares its entry, which may be evicted meanwhile.
  std::unordered_map<CallKey, std::shared_ptr<const Known>, Hash> known_;
  uint64_t runs_ = 0;
};

}  // namespace ascend_kernels
