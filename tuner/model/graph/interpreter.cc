#include "tuner/model/graph/interpreter.h"

#include <algorithm>
#include "common/clock.h"
#include "common/error.h"
#include "common/interrupt.h"
#include "kernels/map/rewrite.h"
#include "kernels/ops/operation.h"

namespace tiletune::model {

namespace {

// A large body is far slower here than on a device.
constexpr double kMinEndlessTurns = 10000;

// A weight that has been transposed or widened. To keep those would hold a model several times
// over.
bool IsLargeCopy(const Value& value) {
  constexpr int64_t kLargeBytes = 1 << 20;
  return value.is_constant && value.As<Map>() != nullptr && value.bytes().fixed() > kLargeBytes;
}

}  // namespace

Interpreter Interpreter::With(const Arithmetic& arithmetic) const {
  Interpreter other = *this;
  other.arithmetic_ = arithmetic;
  other.Forget();
  return other;
}

void Interpreter::Forget() {
  std::erase_if(known_, [&](const auto& known) {
    return !graph_[known.first].is_constant && graph_[known.first].template As<Input>() == nullptr;
  });
}

int64_t Interpreter::ValueOf(const Symbol& symbol) {
  if (given_.contains(symbol.id)) return given_[symbol.id];
  for (const int check : graph_.checks) {
    const auto* measure = graph_[check].As<Measure>();
    if (measure != nullptr && measure->symbol.id == symbol.id)
      return ReadNumber(*Compute(check), 0).whole;
  }
  return outer_ != nullptr ? outer_->ValueOf(symbol) : symbol.low;
}

Shape Interpreter::ShapeOf(const Sizes& shape) { return shape.At(values()); }

void Interpreter::Give(int value, Tensor tensor) {
  for (size_t axis = 0; graph_[value].As<Input>() != nullptr && axis < graph_[value].shape.size();
       ++axis) {
    for (const auto& [id, symbol] : graph_[value].shape[axis].Symbols())
      given_[id] = tensor.shape.at(axis);
  }
  known_[value] = std::make_shared<const Tensor>(std::move(tensor));
}

SharedTensor Interpreter::Compute(int value) {
  const std::vector<int> order =
      InOrder(graph_, {&value, 1}, [&](int id) { return !known_.contains(id); });
  std::map<int, int> last_readers;
  for (const int id : order) {
    for (const int read : graph_[id].Reads()) last_readers[read] = id;
  }
  for (const int id : order) {
    const Value& next = graph_[id];
    Require(next.As<Input>() == nullptr, "an input is not given");
    if (const auto* tensor = next.As<SharedTensor>()) {
      known_[id] = *tensor;
    } else if (next.As<Control>() != nullptr) {
      results_[id] = Run(next);
      known_[id] = nullptr;
    } else {
      Tensor result = ComputeStep(next);
      result.shape = ShapeOf(next.shape);
      Give(id, std::move(result));
    }
    for (const int read : next.Reads()) {
      if (!next.is_constant && last_readers[read] == id && IsLargeCopy(graph_[read]))
        known_.erase(read);
    }
  }
  return known_.at(value);
}

Tensor Interpreter::ComputeStep(const Value& value) {
  if (const auto* result = value.As<Result>())
    return *results_.at(result->control).at(result->output);
  if (const auto* measure = value.As<Measure>()) {
    const Symbol& s = measure->symbol;
    const Tensor& source = *known_.at(measure->source);
    if (const int64_t size = ReadNumber(source, 0).whole; size < s.low || size > s.high)
      throw InputError("these inputs take the dimension '{}' outside {}..{}", s.name, s.low,
                       s.high);
    return source;
  }
  Require(value.As<Append>() == nullptr, "only a device keeps state");
  return value.As<Map>() != nullptr ? ComputeMap(value) : ComputeCall(value);
}

// In wide arithmetic, what a node works out on its way is kept in doubles too. Its outputs have the
// types that ONNX gives them, on which a threshold or a mask may rely.
Tensor Interpreter::ComputeMap(const Value& value) try {
  const Map map = AtSizes(*value.As<Map>(), values());
  const std::optional<int> source = AliasOf(graph_, *value.As<Map>());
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

Tensor Interpreter::ComputeCall(const Value& value) {
  const KernelCall& call = *value.As<KernelCall>();
  const Workload workload =
      call.open_sizes.empty() ? call.workload : call.workload->Resized(ShapeOf(call.open_sizes));
  Tensors operands;
  for (const Operand& input : workload->Inputs()) {
    Tensor& operand = operands[input.name] = *known_.at(call.operands.at(input.name));
    // A product cannot be empty, and would be all zeros.
    if (operand.bytes.empty() && workload->is_tunable())
      return Tensor::Zeros(value.element, ShapeOf(value.shape));
    operand.shape = input.shape;
  }
  return workload->Reference(operands);
}

std::vector<SharedTensor> Interpreter::Run(const Value& control) {
  const Control& c = *control.As<Control>();
  const Body& body = c.bodies[c.is_loop() || known_.at(c.condition)->At(0) != 0 ? 0 : 1];
  std::vector<SharedTensor> inputs;
  for (const int operand : body.operands) inputs.push_back(known_.at(operand));
  Interpreter inner = Interpreter(*body.graph).With(arithmetic_);
  inner.outer_ = this;
  return c.is_loop() ? RunLoop(control, inner, inputs) : inner.Call(inputs);
}

std::vector<SharedTensor> Interpreter::RunLoop(const Value& loop, Interpreter& body,
                                               std::vector<SharedTensor> inputs) const {
  const Control& c = *loop.As<Control>();
  std::vector<Tensor> stacks;
  for (const NamedValue& row : std::span(body.graph_.outputs).subspan(c.carried))
    stacks.push_back({body.graph_[row.value].element});
  for (const Stopwatch running; inputs[0]->At(0) != 0; ThrowIfInterrupted()) {
    if (!c.turns && inputs[1]->At(0) > kMinEndlessTurns && running.Seconds() > kLoopSeconds) {
      throw JobError(
          "timeout: the loop '{}' has not ended after {} s in the reference; give inputs for which "
          "it ends",
          loop.location.node, kLoopSeconds);
    }
    const std::vector<SharedTensor> outputs = body.Call(inputs);
    std::copy_n(outputs.begin(), c.carried, inputs.begin());
    for (size_t i = 0; i < stacks.size(); ++i) stacks[i].bytes += outputs[c.carried + i]->bytes;
  }
  inputs.resize(c.carried);
  for (Tensor& stack : stacks) inputs.push_back(std::make_shared<const Tensor>(std::move(stack)));
  return inputs;
}

std::vector<SharedTensor> Interpreter::Call(const std::vector<SharedTensor>& inputs) {
  Forget();
  for (size_t i = 0; i < inputs.size(); ++i) known_[graph_.inputs[i].value] = inputs[i];
  for (const int check : graph_.checks) Compute(check);
  std::vector<SharedTensor> outputs;
  for (const NamedValue& output : graph_.outputs) {
    const SharedTensor x = Compute(output.value);
    // It may have been kept in doubles.
    const Element element = graph_[output.value].element;
    outputs.push_back(x->element == element
                          ? x
                          : std::make_shared<const Tensor>(
                                Tabulate(element, x->shape, [&](size_t i) { return x->At(i); })));
  }
  return outputs;
}

}  // namespace tiletune::model
