#include "tuner/model/operators/op.h"

#include <algorithm>
#include <numeric>

#include "kernels/ops/operation.h"
#include "tuner/model/graph/shape_arithmetic.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

// Constants are interpreted, so a few bytes of a file must not be able to ask for a huge one.
constexpr double kFreeOperations = 1 << 28;
constexpr double kOperationsForEachElementRead = 64;

void CheckCost(double cost, double allowed) {
  Expect(cost <= allowed, Cause::kLimit,
         "it makes a constant that would take {:.2g} operations to work out", cost);
}

void CheckCostOfConstant(const Graph& graph, const Value& value) {
  double allowed = kFreeOperations;
  for (const int read : value.Reads())
    allowed += kOperationsForEachElementRead * Roughly(graph[read].size());
  CheckCost(std::max(Roughly(value.size()), CountOperations(*value.As<Map>())), allowed);
}

// A constant may have any function of doubles, as the tables of a position's angles often do.
void CheckHasCode(const Term& term) {
  const auto lacks_code = [](const Term& part) {
    return part.As<Call>() != nullptr && part.As<Call>()->function > Function::kPow &&
           part.element() == Element::kF64;
  };
  // A power of doubles is only exact enough to become a float.
  Expect(!term.Calls(Function::kPow) && std::ranges::none_of(Subterms(term), lacks_code),
         Cause::kUnsupported, "it is not supported for float64");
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

Array Array::As(const Sizes& other) const {
  CheckTensorShape(other);
  Expect(ElementCount(other) == size(), "a tensor of shape {} cannot be taken as {}",
         FormatDims(shape), FormatDims(other));
  return {id, element, other, only, unrounded};
}

Array Array::Along(int axis, int of_rank) const {
  return As(With(Sizes(of_rank, 1), axis, size()));
}

Array Lowering::ArrayOf(int value) const {
  const Value& v = graph[value];
  Array array{.id = value, .element = v.element, .shape = v.shape, .unrounded = v.unrounded};
  if (v.is_constant && v.size() == 1)
    array.only = ReadNumber(*constants.Compute(v.unrounded.value_or(value)), 0);
  return array;
}

const Array& Op::operator[](size_t input) const {
  Expect(!Any(input).items, "its input {} is a sequence", input);
  return Any(input);
}

const Array& Op::Any(size_t input) const {
  Expect(Has(input), "it lacks input {}", input);
  return *inputs_[input];
}

const Arrays& Op::Sequence(size_t input) const {
  Expect(Any(input).items != nullptr, "its input {} is not a sequence", input);
  return *Any(input).items;
}

std::optional<Array> Op::Optional(size_t input) const {
  return Has(input) ? std::optional((*this)[input]) : std::nullopt;
}

Arrays Op::All() const {
  Arrays all = {(*this)[0]};
  while (all.size() < inputs_.size()) all.push_back((*this)[all.size()]);
  return all;
}

SharedTensor Op::Peek(const Array& array) {
  return IsConstant(array) ? lowering_.constants.Compute(array.id) : nullptr;
}

const Tensor& Op::Known(size_t input) {
  const SharedTensor tensor = Peek((*this)[input]);
  if (tensor != nullptr) return *tensor;
  Refusal refusal(Cause::kRunTimeSize, "its input '{}' must be a constant", NameOf(input));
  refusal.unknown = Any(input).id;
  throw Refusal(std::move(refusal));
}

int64_t Op::KnownInt(size_t input) {
  Expect((*this)[input].size() == 1 && !IsReal((*this)[input].element),
         "its input {} is not one integer", input);
  return ReadNumber(Known(input), 0).whole;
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
  Expect(std::ranges::count(choices, choice) > 0, Cause::kUnsupported, "{}='{}' is not supported",
         attribute, choice);
  return choice;
}

std::optional<Shape> Op::Ints(const std::string& attribute, size_t or_input) {
  if (!Has(or_input)) return Find<Shape>(attribute);
  const Tensor& tensor = Known(or_input);
  Expect(!IsReal(tensor.element), "its input '{}' must hold integers", NameOf(or_input));
  Shape values(tensor.size());
  for (int64_t i = 0; int64_t& value : values) value = ReadNumber(tensor, i++).whole;
  return values;
}

Shape Op::RequiredInts(const std::string& attribute, size_t or_input) {
  const std::optional<Shape> values = Ints(attribute, or_input);
  Expect(values.has_value(), "it lacks '{}'", attribute);
  return *values;
}

const OnnxGraph& Op::Subgraph(const std::string& attribute) {
  Ignore(attribute);
  const auto* opaque = node_.Find<Opaque>(attribute);
  Expect(opaque != nullptr && opaque->graph, "it lacks the graph '{}'", attribute);
  return *opaque->graph;
}

void Op::RefuseUnasked() const {
  for (const auto& [name, value] : node_.attributes) {
    // The oldest opsets have hints that mean nothing to the result.
    if (name == "consumed_inputs" || name == "broadcast") continue;
    Expect(asked_.contains(name), Cause::kUnsupported, "its attribute '{}' is not supported", name);
  }
}

Array Op::Make(const Sizes& shape, const Formula& formula) {
  CheckTensorShape(shape);
  int id = graph_.Add(Map{shape, formula(PositionsIn(shape))}, {label()});
  const Terms listed = graph_[id].is_constant
                           ? Terms()
                           : ListElements(graph_, lowering_.constants, *graph_[id].As<Map>());
  if (!listed.empty()) {
    const Term term = Choose(OffsetOf(shape, PositionsIn(shape)), Sizes(listed.size(), 1),
                             [&](size_t i, const Term&) { return listed[i]; });
    graph_.Truncate(id);
    id = graph_.Add(Value{.source = Map{shape, term},
                          .element = term.element(),
                          .shape = shape,
                          .location = {label()},
                          .listed = listed});
  }
  graph_[id].is_constant ? CheckCostOfConstant(graph_, graph_[id])
                         : CheckHasCode(graph_[id].As<Map>()->term);
  return lowering_.ArrayOf(id);
}

Array Op::Make(Element element, const Sizes& shape, const Formula& formula) {
  CheckTensorShape(shape);
  const Term term = formula(PositionsIn(shape));
  const auto make = [&](Element stored) {
    return Make(shape, [&](const Terms& /*at*/) { return Cast(term, stored); });
  };
  const bool only_moves = Cast(term, element).As<Read>() != nullptr;
  if (element != Element::kF16 || only_moves) return make(element);
  return lowering_.ArrayOf(graph_.AddHalves(make(Element::kF32).id));
}

Array Op::Make(Tensor tensor) {
  return lowering_.ArrayOf(
      graph_.Add(std::make_shared<const Tensor>(std::move(tensor)), {label()}));
}

Array Op::Make(const KernelCall& product, const Sizes& shape) {
  const int id = graph_.Add(product, shape, {label()});
  if (graph_[id].is_constant) CheckCost(product.workload->Flops(), kMaxReferenceFlops);
  return lowering_.ArrayOf(id);
}

Array Op::Make(Value value) {
  value.location = {label()};
  return lowering_.ArrayOf(graph_.Add(std::move(value)));
}

// Messages still name this node.
Array Op::Call(const std::string& type, Inputs inputs, Attributes attributes, size_t output) {
  const Node node{node_.type, {}, {label()}, std::move(attributes), label()};
  Lowering newest = lowering_;
  newest.opset = kNewestOpset;
  Op inner(node, std::move(inputs), newest);
  return FindOperator(type).lower(inner).at(output);
}

Arrays Op::Forward(const std::string& type, Inputs inputs) {
  Op inner(node_, std::move(inputs), lowering_);
  Arrays results = FindOperator(type).lower(inner);
  asked_.merge(inner.asked_);
  return results;
}

std::optional<Array> Op::StateReadBy(const OnnxGraph& body, size_t output) const {
  if (lowering_.is_in_body || !Wants(output)) return std::nullopt;
  const auto state = std::ranges::find(lowering_.states, node_.outputs[output], &StatePair::output);
  if (state == lowering_.states.end() || std::ranges::count(body.captures, state->input) == 0)
    return std::nullopt;
  return *lowering_.find(state->input);
}

Term Op::Index(const Term& value, const Size& extent, bool is_check) {
  Expect(!IsReal(value.element()), "its indices are not integers");
  Expect(extent != 0, "it takes elements from an empty axis");
  const int status = graph_.AddFault(fmt::format("{} node '{}' has an index outside {} to {}",
                                                 node_.type, label(), -extent, extent - 1));
  return LookUp(value, {extent, status, is_check});
}

// Those that are known need not wait for a run to be found at fault.
void Op::CheckIndices(const Array& indices, const Size& extent) {
  if (indices.size() == 0) return;
  const SharedTensor known = extent.is_fixed() ? Peek(indices) : nullptr;
  if (!known) {
    const auto extreme = [&](Function function) {
      return Cast(Index(Reduce(function, indices.shape, indices), extent, true), Element::kI32);
    };
    const Term both =
        Guarded(0, indices.size(), extreme(Function::kMin) + extreme(Function::kMax), 0);
    const Array check = Make(Element::kI32, {}, [&](const Terms&) { return both; });
    if (!IsConstant(check)) graph_.checks.push_back(check.id);
  }
  for (int64_t i = 0; known && i < indices.size(); ++i) {
    const int64_t index = ReadNumber(*known, i).whole;
    Expect(index >= -extent && index < extent, "its index {} is outside {} to {}", index, -extent,
           extent - 1);
  }
}

void Op::Check(const Sizes& shape, const Formula& holds, const std::string& otherwise) {
  if (ElementCount(shape) == 0) return;
  const Array fails = Make({}, [&](const Terms&) {
    const Term any = Reduce(Function::kMax, shape,
                            [&](const Terms& at) { return Cast(!holds(at), Element::kI32); });
    return Guarded(0, ElementCount(shape), any, 0);
  });
  if (fails.only) return Expect(fails.only->whole == 0, "it {}", otherwise);
  const int status =
      graph_.AddFault(fmt::format("{} node '{}' {}", node_.type, label(), otherwise));
  const auto check = [&](const Terms& at) { return LookUp(fails(at), {1, status, true}); };
  graph_.checks.push_back(Make(Element::kI32, {}, check).id);
}

}  // namespace tiletune::model
