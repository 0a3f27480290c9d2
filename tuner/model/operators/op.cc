#include "tuner/model/operators/op.h"

#include <algorithm>
#include <numeric>

#include "kernels/ops/operation.h"

namespace tiletune::model {
namespace {

// Constants are interpreted, so a few bytes of a file must not be able to ask for a huge one.
constexpr double kFreeOperations = 1 << 28;
constexpr double kOperationsForEachElementRead = 64;

void CheckCost(double cost, double allowed) {
  Expect(cost <= allowed, "it makes a constant that would take {:.2g} operations to work out",
         cost);
}

void CheckCostOfConstant(const Graph& graph, const Value& value) {
  double allowed = kFreeOperations;
  for (const int read : value.Reads())
    allowed += kOperationsForEachElementRead * static_cast<double>(graph[read].size());
  CheckCost(std::max(static_cast<double>(value.size()), CountOperations(*value.As<Map>())),
            allowed);
}

}  // namespace

Term Array::operator()(const Terms& at) const {
  Expect(at.size() >= shape.size(), "an input of shape {} has too many axes", FormatDims(shape));
  Terms indices(at.end() - rank(), at.end());
  for (int axis = 0; axis < rank(); ++axis) {
    if (shape[axis] == 1) indices[axis] = 0;
  }
  if (unrounded) return Array{*unrounded, Element::kF32, shape, only}(at);
  const Term stored = only ? LiteralOf(*only, element) : Term(Read{id, shape}, element, indices);
  return element == Element::kF16 ? Cast(stored, Element::kF32) : stored;
}

Array Array::As(const Shape& other) const {
  CheckTensorShape(other);
  Expect(ElementCount(other) == size(), "a tensor of shape {} cannot be taken as {}",
         FormatDims(shape), FormatDims(other));
  return {id, element, other, only, unrounded};
}

Array Array::Along(int axis, int of_rank) const {
  return As(With(Shape(of_rank, 1), axis, size()));
}

Op::Op(const Node& node, int opset, const std::vector<std::optional<int>>& inputs, Graph& graph,
       Interpreter& constants)
    : node_(node), opset_(opset), graph_(graph), constants_(constants) {
  for (const std::optional<int> id : inputs)
    inputs_.push_back(id ? std::optional(ArrayOf(*id)) : std::nullopt);
}

const Array& Op::operator[](size_t input) const {
  Expect(Has(input), "it lacks input {}", input);
  return *inputs_[input];
}

std::optional<Array> Op::Optional(size_t input) const {
  return Has(input) ? inputs_[input] : std::nullopt;
}

Arrays Op::All() const {
  Arrays all = {(*this)[0]};
  while (all.size() < inputs_.size()) all.push_back((*this)[all.size()]);
  return all;
}

SharedTensor Op::Peek(const Array& array) {
  return IsConstant(array) ? constants_.Compute(array.id) : nullptr;
}

const Tensor& Op::Known(size_t input) {
  const SharedTensor tensor = Peek((*this)[input]);
  Expect(tensor != nullptr, "its input '{}' must be a constant", node_.inputs[input]);
  return *tensor;
}

int64_t Op::Int(const std::string& attribute, std::optional<int64_t> usual) {
  const std::optional<int64_t> given = Find<int64_t>(attribute);
  Expect(given || usual, "it lacks the attribute '{}'", attribute);
  return given ? *given : *usual;
}

bool Op::Flag(const std::string& attribute, bool usual) { return Int(attribute, usual) != 0; }

float Op::Real(const std::string& attribute, float usual) {
  return Find<float>(attribute).value_or(usual);
}

std::string Op::Choice(const std::string& attribute, const std::vector<std::string>& choices) {
  std::string choice = Find<std::string>(attribute).value_or("");
  if (choice.empty()) return choices.front();
  Expect(std::ranges::count(choices, choice) > 0, "{}='{}' is not supported", attribute, choice);
  return choice;
}

std::optional<Shape> Op::Ints(const std::string& attribute, size_t or_input) {
  if (!Has(or_input)) return Find<Shape>(attribute);
  const Tensor& tensor = Known(or_input);
  Expect(!IsReal(tensor.element), "its input '{}' must hold integers", node_.inputs[or_input]);
  Shape values(tensor.size());
  for (int64_t i = 0; int64_t& value : values) value = ReadNumber(tensor, i++).whole;
  return values;
}

Shape Op::RequiredInts(const std::string& attribute, size_t or_input) {
  const std::optional<Shape> values = Ints(attribute, or_input);
  Expect(values.has_value(), "it lacks '{}'", attribute);
  return *values;
}

void Op::RefuseUnasked() const {
  for (const auto& [name, value] : node_.attributes) {
    // The oldest opsets have hints that mean nothing to the result.
    if (name == "consumed_inputs" || name == "broadcast") continue;
    Expect(asked_.contains(name), "its attribute '{}' is not supported", name);
  }
}

Array Op::ArrayOf(int id) {
  const Value& value = graph_[id];
  Array array{
      .id = id, .element = value.element, .shape = value.shape, .unrounded = value.unrounded};
  if (value.is_constant && value.size() == 1)
    array.only = ReadNumber(*constants_.Compute(value.unrounded.value_or(id)), 0);
  return array;
}

Array Op::Make(const Shape& shape, const Formula& formula) {
  CheckTensorShape(shape);
  const int id = graph_.Add(Map{shape, formula(PositionsIn(shape))}, {label()});
  if (graph_[id].is_constant) CheckCostOfConstant(graph_, graph_[id]);
  return ArrayOf(id);
}

Array Op::Make(Element element, const Shape& shape, const Formula& formula) {
  CheckTensorShape(shape);
  const Term term = formula(PositionsIn(shape));
  const auto make = [&](Element stored) {
    return Make(shape, [&](const Terms& /*at*/) { return Cast(term, stored); });
  };
  const bool only_moves = Cast(term, element).As<Read>() != nullptr;
  if (element != Element::kF16 || only_moves) return make(element);
  return ArrayOf(graph_.AddHalves(make(Element::kF32).id));
}

Array Op::Make(Tensor tensor) {
  return ArrayOf(graph_.Add(std::make_shared<const Tensor>(std::move(tensor)), {label()}));
}

Array Op::Make(const KernelCall& product, const Shape& shape) {
  const int id = graph_.Add(product, shape, {label()});
  if (graph_[id].is_constant) CheckCost(product.workload->Flops(), kMaxReferenceFlops);
  return ArrayOf(id);
}

Term Op::Index(const Term& value, int64_t extent, bool is_check) {
  Expect(!IsReal(value.element()), "its indices are not integers");
  Expect(extent > 0, "it takes elements from an empty axis");
  const int status = graph_.AddFault(fmt::format("{} node '{}' has an index outside {} to {}",
                                                 node_.type, label(), -extent, extent - 1));
  return LookUp(value, {extent, status, is_check});
}

// Those that are known need not wait for a run to be found at fault.
void Op::CheckIndices(const Array& indices, int64_t extent) {
  if (indices.size() == 0) return;
  const SharedTensor known = Peek(indices);
  if (!known) {
    const auto extreme = [&](Function function) {
      return Cast(Index(Reduce(function, indices.shape, indices), extent, true), Element::kI32);
    };
    const auto both = [&](const Terms&) {
      return extreme(Function::kMin) + extreme(Function::kMax);
    };
    graph_.checks.push_back(Make(Element::kI32, {}, both).id);
  }
  for (int64_t i = 0; known && i < indices.size(); ++i) {
    const int64_t index = ReadNumber(*known, i).whole;
    Expect(index >= -extent && index < extent, "its index {} is outside {} to {}", index, -extent,
           extent - 1);
  }
}

int ToAxis(int64_t axis, int rank) {
  Expect(axis >= -rank && axis < rank, "a tensor of rank {} has no axis {}", rank, axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> ToAxes(const Shape& axes, int rank) {
  std::vector<int> found;
  for (const int64_t axis : axes) {
    Expect(std::ranges::count(found, ToAxis(axis, rank)) == 0, "it names axis {} twice", axis);
    found.push_back(ToAxis(axis, rank));
  }
  return found;
}

std::vector<int> AxisRange(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Shape Broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return Broadcast(b, a);
  Shape both = a;
  for (size_t i = a.size() - b.size(); const int64_t extent : b) {
    Expect(extent == 1 || both[i] == 1 || both[i] == extent,
           "the shapes {} and {} do not broadcast", FormatDims(a), FormatDims(b));
    both[i] = extent == 1 ? both[i] : extent;
    ++i;
  }
  return both;
}

Shape Broadcast(const Arrays& arrays) {
  Shape all;
  for (const Array& array : arrays) all = Broadcast(all, array.shape);
  return all;
}

void ExpectBroadcastsTo(const Array& array, const Shape& shape) {
  Expect(Broadcast(array.shape, shape) == shape, "the shape {} does not broadcast to {}",
         FormatDims(array.shape), FormatDims(shape));
}

Tensor VectorOf(Element element, const std::vector<double>& values) {
  return Tabulate(element, {std::ssize(values)}, [&](size_t i) { return values[i]; });
}

Array Transposed(Op& op, const Array& x, const std::vector<int>& order) {
  const Map turned = Transpose({x.shape, x(PositionsIn(x.shape))}, order);
  return op.Make(x.element, turned.shape, [&](const Terms& /*at*/) { return turned.term; });
}

}  // namespace tiletune::model
