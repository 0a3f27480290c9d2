#pragma once

#include <cstdint>
#include <cstring>
#include <functional>
#include <map>
#include <numeric>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/element.h"

namespace tiletune {

using Shape = std::vector<int64_t>;

inline int64_t ElementCount(std::span<const int64_t> shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies());
}

// Dimensions of 1 say nothing about where the values lie.
inline bool HaveOneLayout(Shape a, Shape b) {
  std::erase(a, 1);
  std::erase(b, 1);
  return a == b;
}

// Row-major and little-endian.
struct Tensor {
  Element element = Element::kF32;
  Shape shape;
  std::string bytes;

  static Tensor Zeros(Element element, const Shape& shape) {
    return {element, shape, std::string(ElementCount(shape) * TraitsOf(element).bytes, 0)};
  }

  size_t size() const { return ElementCount(shape); }
  double At(size_t index) const { return ReadElement(element, bytes.data(), index); }
  void Set(size_t index, double value) { WriteElement(element, bytes.data(), index, value); }
};

// By name.
using Tensors = std::map<std::string, Tensor>;

template <typename T>
std::string_view BytesOf(const std::vector<T>& values) {
  return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(T)};
}

template <typename T>
std::vector<T> FromBytes(std::string_view bytes) {
  std::vector<T> values(bytes.size() / sizeof(T));
  if (!values.empty()) std::memcpy(values.data(), bytes.data(), values.size() * sizeof(T));
  return values;
}

}  // namespace tiletune
