// Serves remote.py. A request is one line of words and then the bytes of its storages, which go
// back after the call. Before them comes a line with the reason if the strides were refused.
#include <iostream>
#include <sstream>
#include <string>

#include "csrc/ops/declaration.h"

namespace ascend_kernels::ops {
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

template <>
Philox Request::Next() {
  return {Next<uint64_t>(), Next<uint64_t>() / 4};
}

// Streams write an infinity, but cannot read one.
template <>
double Request::Next() {
  return std::stod(Next<std::string>());
}

void ServeAll() {
  for (std::string line; std::getline(std::cin, line);) {
    Request request{std::istringstream(line), {}};
    request.words.exceptions(std::ios::failbit);
    const Declaration& declaration = FindDeclaration(request.Next<std::string>());
    request.storages.resize(request.Next<size_t>());
    for (std::vector<char>& storage : request.storages) {
      storage.resize(request.Next<size_t>());
      std::cin.read(storage.data(), storage.size());
    }
    Target target(request.Next<int>());
    Arguments arguments = declaration.parameters;
    for (Argument& argument : arguments) {
      std::visit([&](auto& value) { value = request.Next<std::decay_t<decltype(value)>>(); },
                 argument);
    }
    try {
      declaration.run(target, arguments);
    } catch (const StridedError& error) {
      std::cout << error.what();
    }
    std::cout << '\n';
    for (const auto& storage : request.storages) std::cout.write(storage.data(), storage.size());
    std::cout.flush();
  }
}

}  // namespace
}  // namespace ascend_kernels::ops

int main() { ascend_kernels::ops::ServeAll(); }
