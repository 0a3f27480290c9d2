#include "tuner/model/interpreter.h"

#include "common/error.h"
#include "kernels/map/evaluate.h"
#include "kernels/workload/reference.h"

namespace tiletune::model {

void Interpreter::Give(int value, Tensor tensor) {
  known_[value] = std::make_shared<const Tensor>(std::move(tensor));
}

SharedTensor Interpreter::Compute(int value) {
  for (const int id : InOrder(flow_, {&value, 1}, [&](int id) { return !known_.contains(id); })) {
    const Value& next = flow_[id];
    Require(next.As<Given>() == nullptr, "an input is not given");
    if (const auto* tensor = next.As<SharedTensor>()) {
      known_[id] = *tensor;
      continue;
    }
    Tensor result =
        next.As<Map>() != nullptr ? Compute(*next.As<Map>()) : Compute(*next.As<Product>());
    result.shape = next.shape;
    Give(id, std::move(result));
  }
  return known_.at(value);
}

Tensor Interpreter::Compute(const Map& map) const try {
  if (const std::optional<int> source = AliasOf(flow_, map)) return *known_.at(*source);
  return Evaluate(map, [&](int read) -> const Tensor& { return *known_.at(read); });
} catch (const BadLookup& bad) {
  throw InputError("{}", flow_.faults().at(bad.status - 1));
}

Tensor Interpreter::Compute(const Product& product) const {
  Tensors operands;
  for (const Operand& input : Inputs(product.workload)) {
    operands[input.name] = {input.element, input.shape,
                            known_.at(product.operands.at(input.name))->bytes};
  }
  const std::vector<double> sums = ReferenceSums(product.workload, operands);
  return ReferenceOutput(
             product.workload, [&](size_t i) { return Bounded{sums[i]}; }, operands)
      .values;
}

}  // namespace tiletune::model
