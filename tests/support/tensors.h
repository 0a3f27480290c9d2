// Tensors from plain numbers, and back.
#pragma once

#include <vector>

#include "common/tensor.h"

namespace tiletune {

using Numbers = std::vector<double>;

// With no shape, it is a vector.
inline Tensor TensorOf(Element element, const Numbers& values, const Shape& shape = {}) {
  Tensor tensor = Tensor::Zeros(element, shape.empty() ? Shape{std::ssize(values)} : shape);
  for (size_t i = 0; i < values.size(); ++i) tensor.Set(i, values[i]);
  return tensor;
}

inline Tensor Floats(const Numbers& values, const Shape& shape = {}) {
  return TensorOf(Element::kF32, values, shape);
}

inline Numbers ValuesOf(const Tensor& tensor) {
  Numbers values(tensor.bytes.size() / TraitsOf(tensor.element).bytes);
  for (size_t i = 0; i < values.size(); ++i) values[i] = tensor.At(i);
  return values;
}

}  // namespace tiletune
