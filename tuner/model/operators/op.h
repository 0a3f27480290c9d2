// What the function for an operator works with: one node's inputs and attributes, and the means to
// make tensors. Whatever finds fault with the node throws InputError, with a phrase about "it".
#pragma once

#include <set>

#include "common/error.h"
#include "tuner/model/graph/interpreter.h"

namespace tiletune::model {

// A value of the graph, seen in some shape.
struct Array {
  int id = 0;
  Element element = Element::kF32;
  Shape shape;
  // Of a constant with one element.
  std::optional<Number> only;
  // As a Value's.
  std::optional<int> unrounded;

  int rank() const { return static_cast<int>(shape.size()); }
  int64_t size() const { return ElementCount(shape); }

  // An element, broadcast as NumPy would. A half is given as a float.
  Term operator()(const Terms& at) const;

  // The same elements in the same order.
  Array As(const Shape& other) const;

  // A vector, set to run along one axis of a tensor of this rank.
  Array Along(int axis, int of_rank) const;
};

using Arrays = std::vector<Array>;

// The element at these positions.
using Formula = std::function<Term(const Terms& at)>;

class Op {
 public:
  Op(const Node& node, int opset, const std::vector<std::optional<int>>& inputs, Graph& graph,
     Interpreter& constants);

  int opset() const { return opset_; }
  const std::string& label() const { return node_.Label(); }
  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return node_.outputs.size(); }

  bool Has(size_t input) const { return input < inputs_.size() && inputs_[input].has_value(); }
  const Array& operator[](size_t input) const;
  std::optional<Array> Optional(size_t input) const;
  Arrays All() const;

  bool IsConstant(const Array& array) const { return graph_[array.id].is_constant; }
  // Null unless it is.
  SharedTensor Peek(const Array& array);
  // For an input on which a shape depends.
  const Tensor& Known(size_t input);

  // An attribute that is never asked for makes the node unsupported, so none is overlooked.
  template <typename T>
  std::optional<T> Find(const std::string& attribute) {
    Ignore(attribute);
    if (const T* value = node_.Find<T>(attribute)) return *value;
    if (!node_.attributes.contains(attribute)) return std::nullopt;
    throw InputError("its attribute '{}' is of a type that is not supported", attribute);
  }
  int64_t Int(const std::string& attribute, std::optional<int64_t> usual = std::nullopt);
  bool Flag(const std::string& attribute, bool usual = false);
  float Real(const std::string& attribute, float usual);
  // The first choice is the usual one.
  std::string Choice(const std::string& attribute, const std::vector<std::string>& choices);
  // Later opsets made inputs of many attributes.
  std::optional<Shape> Ints(const std::string& attribute, size_t or_input = SIZE_MAX);
  Shape RequiredInts(const std::string& attribute, size_t or_input = SIZE_MAX);
  void Ignore(const std::string& attribute) { asked_.insert(attribute); }
  void RefuseUnasked() const;

  Array Make(const Shape& shape, const Formula& formula);
  // Halves are rounded only for the model's outputs, and stay floats for later nodes.
  Array Make(Element element, const Shape& shape, const Formula& formula);
  Array Make(Tensor tensor);
  Array Make(const KernelCall& product, const Shape& shape);

  // An integer as an index, which is in range or has been through CheckIndices.
  Term Index(const Term& value, int64_t extent, bool is_check = false);
  // One that is out of range ends the run, and the message names the node.
  void CheckIndices(const Array& indices, int64_t extent);

 private:
  Array ArrayOf(int id);

  const Node& node_;
  const int opset_;
  std::vector<std::optional<Array>> inputs_;
  Graph& graph_;
  Interpreter& constants_;
  std::set<std::string> asked_;
};

struct Operator {
  // NOLINTNEXTLINE(google-explicit-constructor): lets a table list plain functions.
  Operator(std::invocable<Op&> auto function) : lower(std::move(function)) {}

  // Gives the node's outputs, or as many of the first as are supported.
  std::function<Arrays(Op&)> lower;
  bool is_discontinuous = false;
};

// Marks one whose result can jump when an input changes in its last bit, as a comparison's can,
// or a root's at the edge of its domain. No division before it becomes a multiplication that
// rounds.
inline Operator Discontinuous(Operator plain) {
  plain.is_discontinuous = true;
  return plain;
}

using OperatorTable = std::map<std::string, Operator, std::less<>>;

template <typename... Args>
void Expect(bool holds, fmt::format_string<Args...> otherwise, Args&&... args) {
  if (!holds) throw InputError(otherwise, std::forward<Args>(args)...);
}

// One that is negative counts from the end.
int ToAxis(int64_t axis, int rank);
// In the order given. None may be repeated.
std::vector<int> ToAxes(const Shape& axes, int rank);
// From `first` up to `end`.
std::vector<int> AxisRange(int first, int end);

Shape Broadcast(const Shape& a, const Shape& b);
Shape Broadcast(const Arrays& arrays);
void ExpectBroadcastsTo(const Array& array, const Shape& shape);

// The list with one item replaced.
template <typename T>
std::vector<T> With(std::vector<T> list, int at, const std::type_identity_t<T>& item) {
  list.at(at) = item;
  return list;
}

// The items from `first` up to `end`.
template <typename T>
std::vector<T> Part(const std::vector<T>& list, int first, int end = INT32_MAX) {
  return {list.begin() + first, list.begin() + std::min<int64_t>(end, std::ssize(list))};
}

template <typename T>
std::vector<T> Joined(std::vector<T> first, const std::vector<T>& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

Tensor VectorOf(Element element, const std::vector<double>& values);

// Axis i of the result is axis order[i] of x.
Array Transposed(Op& op, const Array& x, const std::vector<int>& order);

}  // namespace tiletune::model
