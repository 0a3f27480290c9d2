#include "tuner/model/graph/interpreter.h"

#include "common/error.h"
#include "kernels/ops/operation.h"

namespace tiletune::model {

Interpreter Interpreter::With(const Arithmetic& arithmetic) const {
  Interpreter other = *this;
  other.arithmetic_ = arithmetic;
  std::erase_if(other.known_, [&](const auto& known) {
    return !graph_[known.first].is_constant && graph_[known.first].template As<Input>() == nullptr;
  });
  return other;
}

void Interpreter::Give(int value, Tensor tensor) {
  known_[value] = std::make_shared<const Tensor>(std::move(tensor));
}

SharedTensor Interpreter::Compute(int value) {
  for (const int id : InOrder(graph_, {&value, 1}, [&](int id) { return !known_.contains(id); })) {
    const Value& next = graph_[id];
    Require(next.As<Input>() == nullptr, "an input is not given");
    if (const auto* tensor = next.As<SharedTensor>()) {
      known_[id] = *tensor;
      continue;
    }
    Tensor result = next.As<Map>() != nullptr ? ComputeMap(next) : Compute(*next.As<KernelCall>());
    result.shape = next.shape;
    Give(id, std::move(result));
  }
  return known_.at(value);
}

// In wide arithmetic, what a node works out on its way is kept in doubles too. Its outputs have the
// types that ONNX gives them, on which a threshold or a mask may rely.
Tensor Interpreter::ComputeMap(const Value& value) const try {
  const Map& map = *value.As<Map>();
  const std::optional<int> source = AliasOf(graph_, map);
  if (source && known_.at(*source)->element == value.element) return *known_.at(*source);
  const Arithmetic arithmetic = value.is_constant ? Arithmetic() : arithmetic_;
  const bool keeps_doubles = arithmetic.is_wide && value.element == Element::kF32 &&
                             value.location.tensor.empty() && map.term.As<Read>() == nullptr;
  return Evaluate(
      map, [&](int read) -> const Tensor& { return *known_.at(read); }, arithmetic,
      keeps_doubles ? Element::kF64 : value.element);
} catch (const BadLookup& bad) {
  throw InputError("{}", graph_.faults().at(bad.status - 1));
}

Tensor Interpreter::Compute(const KernelCall& call) const {
  Tensors operands;
  for (const Operand& input : call.workload->Inputs()) {
    (operands[input.name] = *known_.at(call.operands.at(input.name))).shape = input.shape;
  }
  return call.workload->Reference(operands);
}

}  // namespace tiletune::model
