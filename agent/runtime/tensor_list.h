// A model's inputs or outputs, as the C API shows them.
#pragma once

#include "agent/runtime/tiletune_runtime.h"
#include "proto/model_package.h"

namespace tiletune {

class TensorList {
 public:
  // The tensors point to `shapes`, if those are given.
  TensorList(const Program& program, const std::vector<fb::PortT>& ports,
             std::span<const Shape> shapes = {})
      : ports_(ports) {
    for (const fb::PortT& port : ports) {
      const Shape& shape = shapes.empty() ? port.shape : shapes[tensors_.size()];
      std::vector<const char*>& dims = dims_.emplace_back();
      for (size_t axis = 0; axis < shape.size(); ++axis)
        dims.push_back(NameOfAxis(program, port, axis));
      tensors_.push_back({port.name.c_str(), TraitsOf(ElementOf(port)).name.data(),
                          static_cast<int>(shape.size()), shape.data(), BytesIn(port),
                          port.description.c_str(), dims.data()});
    }
  }

  int size() const { return static_cast<int>(tensors_.size()); }
  const tiletune_tensor* At(int index) const {
    return index >= 0 && index < size() ? &tensors_[index] : nullptr;
  }

  void CountBytes() {
    for (size_t i = 0; tiletune_tensor & tensor : tensors_)
      tensor.bytes = ElementCount(std::span(tensor.shape, tensor.rank)) *
                     TraitsOf(ElementOf(ports_[i++])).bytes;
  }

 private:
  const std::vector<fb::PortT>& ports_;
  std::vector<std::vector<const char*>> dims_;
  std::vector<tiletune_tensor> tensors_;
};

}  // namespace tiletune
