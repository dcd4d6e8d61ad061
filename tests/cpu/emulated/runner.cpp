// Serves remote.py. A request is one line of words and then the bytes of its storages, which go
// back after the call.
#include <functional>
#include <iostream>
#include <map>
#include <sstream>
#include <string>
#include <tuple>

#include "csrc/cpu/operators.h"

namespace ascend_kernels::cpu {
namespace {

struct Request {
  std::istringstream words;
  std::vector<std::vector<char>> storages;

  template <typename T>
  T Next() {
    T value{};
    words >> value;
    return value;
  }
};

template <>
std::optional<TensorView> Request::Next() {
  const int dtype = Next<int>();
  if (dtype < 0) return std::nullopt;
  TensorView view;
  view.dtype = static_cast<DType>(dtype);
  view.address = reinterpret_cast<uintptr_t>(storages.at(Next<size_t>()).data());
  view.address += Next<int64_t>() * ElementBytes(view.dtype);
  view.sizes = view.strides = std::vector<int64_t>(Next<size_t>());
  for (int64_t& size : view.sizes) words >> size;
  for (int64_t& stride : view.strides) words >> stride;
  return view;
}

template <>
TensorView Request::Next() {
  return Next<std::optional<TensorView>>().value();
}

template <typename... Parameters>
std::function<void(Request&)> Serve(void (*function)(Parameters...)) {
  return [function](Request& request) {
    // Braces read the arguments from left to right.
    std::apply(function, std::tuple{request.Next<std::decay_t<Parameters>>()...});
  };
}

void ServeAll() {
  const std::map<std::string, std::function<void(Request&)>> functions = {
      {"geglu", Serve(Geglu)},
      {"geglu_grad", Serve(GegluGrad)},
      {"gelu_mul", Serve(GeluMul)},
      {"gelu_mul_grad", Serve(GeluMulGrad)},
      {"erf", Serve(Erf)},
      {"erf_grad", Serve(ErfGrad)},
      {"add_relu", Serve(AddRelu)},
      {"add_relu_grad", Serve(AddReluGrad)},
      {"rotary", Serve(Rotary)},
      {"rotary_table_grad", Serve(RotaryTableGrad)},
      {"exponential", Serve(Exponential)}};
  for (std::string line; std::getline(std::cin, line);) {
    Request request{std::istringstream(line), {}};
    request.words.exceptions(std::ios::failbit);
    const auto& function = functions.at(request.Next<std::string>());
    request.storages.resize(request.Next<size_t>());
    for (std::vector<char>& storage : request.storages) {
      storage.resize(request.Next<size_t>());
      std::cin.read(storage.data(), storage.size());
    }
    function(request);
    for (const auto& storage : request.storages) std::cout.write(storage.data(), storage.size());
    std::cout.flush();
  }
}

}  // namespace
}  // namespace ascend_kernels::cpu

int main() { ascend_kernels::cpu::ServeAll(); }
