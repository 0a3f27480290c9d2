// What the function for an operator works with: one node's inputs and attributes, and the means to
// make tensors. Whatever finds fault with the node throws InputError, with a phrase about "it".
#pragma once

#include <set>

#include "tuner/model/graph/interpreter.h"
#include "tuner/model/onnx/refusal.h"

namespace tiletune::model {

// A value of the graph, seen in some shape, or a sequence of such.
struct Array {
  int id = 0;
  Element element = Element::kF32;
  Sizes shape;
  // Of a constant with one element.
  std::optional<Number> only;
  // As a Value's.
  std::optional<int> unrounded;
  // Set for a sequence, which is gone once the model is lowered. Nothing else then counts.
  std::shared_ptr<const std::vector<Array>> items;

  int rank() const { return static_cast<int>(shape.size()); }
  Size size() const { return ElementCount(shape); }

  // An element, broadcast as NumPy would. A half is given as a float.
  Term operator()(const Terms& at) const;

  // The same elements in the same order.
  Array As(const Sizes& other) const;

  // A vector, set to run along one axis of a tensor of this rank.
  Array Along(int axis, int of_rank) const;
};

using Arrays = std::vector<Array>;

// The element at these positions.
using Formula = std::function<Term(const Terms& at)>;

// Empty where one is left out.
using Inputs = std::vector<std::optional<Array>>;

// What the nodes of a graph are lowered into.
struct Lowering {
  int opset;
  Graph& graph;
  Interpreter& constants;
  const DimRanges& ranges;
  const std::vector<StatePair>& states;
  // Lowers a node's body, where it sees the tensors around the node.
  std::function<Arrays(const Node&, const OnnxGraph& body, const Arrays& arguments)> call;

  // A tensor that is in scope, or null.
  std::function<const Array*(const std::string&)> find;

  // The turns' numbers of the loops that are being lowered, the outermost first.
  std::shared_ptr<Arrays> turns = std::make_shared<Arrays>();

  bool is_in_body = false;

  Array ArrayOf(int value) const;
};

class Op {
 public:
  Op(const Node& node, Inputs inputs, const Lowering& lowering)
      : node_(node), inputs_(std::move(inputs)), lowering_(lowering), graph_(lowering.graph) {}

  int opset() const { return lowering_.opset; }
  const std::string& label() const { return node_.Label(); }
  size_t input_count() const { return inputs_.size(); }
  size_t output_count() const { return node_.outputs.size(); }
  bool Wants(size_t output) const {
    return output < output_count() && !node_.outputs[output].empty();
  }

  bool Has(size_t input) const { return input < inputs_.size() && inputs_[input].has_value(); }
  // A tensor. Only Any and Sequence take a sequence.
  const Array& operator[](size_t input) const;
  const Array& Any(size_t input) const;
  const Arrays& Sequence(size_t input) const;
  std::optional<Array> Optional(size_t input) const;
  Arrays All() const;

  bool IsConstant(const Array& array) const { return graph_[array.id].is_constant; }
  // Null unless it is.
  SharedTensor Peek(const Array& array);
  // For an input that must be a constant.
  const Tensor& Known(size_t input);
  int64_t KnownInt(size_t input);

  // An attribute that is never asked for makes the node unsupported, so none is overlooked.
  template <typename T>
  std::optional<T> Find(const std::string& attribute) {
    Ignore(attribute);
    if (const T* value = node_.Find<T>(attribute)) return *value;
    if (!node_.attributes.contains(attribute)) return std::nullopt;
    throw Refusal(Cause::kUnsupported, "its attribute '{}' is of a type that is not supported",
                  attribute);
  }
  int64_t Int(const std::string& attribute, std::optional<int64_t> usual = std::nullopt);
  bool Flag(const std::string& attribute, bool usual = false);
  float Real(const std::string& attribute, float usual);
  // The first choice is the usual one.
  std::string Choice(const std::string& attribute, const std::vector<std::string>& choices);
  // Later opsets made inputs of many attributes.
  std::optional<Shape> Ints(const std::string& attribute, size_t or_input = SIZE_MAX);
  Shape RequiredInts(const std::string& attribute, size_t or_input = SIZE_MAX);
  // The same for extents. One that the data decides is measured, and is at most `most`.
  std::optional<Sizes> Extents(const std::string& attribute, size_t or_input,
                               const std::optional<Size>& most = std::nullopt);
  Sizes RequiredExtents(const std::string& attribute, size_t or_input,
                        const std::optional<Size>& most = std::nullopt);
  // Element i in terms of the symbols, unless the data decides it.
  std::optional<Size> KnownSize(const Array& array, int64_t i = 0);
  // What --dim calls element i of an input, and the size of an output.
  std::string DimNameOf(size_t input, int64_t i = 0) const;
  const std::string& OwnDimName() const { return node_.outputs.at(0); }
  // A symbol for a value that the data decides. It is not negative. Its bound is derived, or else
  // is the user's.
  Size Measure(const std::string& name, const Term& value,
               const std::optional<Size>& most = std::nullopt);
  // That bound alone.
  DimRange RangeFor(const std::string& name, const Term& value,
                    const std::optional<Size>& most = std::nullopt);
  Size Measure(const std::string& name, const Term& value, const DimRange& range);

  const OnnxGraph& Subgraph(const std::string& attribute);
  void Ignore(const std::string& attribute) { asked_.insert(attribute); }
  void RefuseUnasked() const;

  Array Make(const Sizes& shape, const Formula& formula);
  // Halves are rounded only for the model's outputs, and stay floats for later nodes.
  Array Make(Element element, const Sizes& shape, const Formula& formula);
  Array Make(Tensor tensor);
  Array Make(const KernelCall& product, const Sizes& shape);

  Array Make(Value value);

  // As another operator would have it, in the newest opset.
  Array Call(const std::string& type, Inputs inputs, Attributes attributes = {}, size_t output = 0);
  // The same with this node's opset, attributes and outputs.
  Arrays Forward(const std::string& type, Inputs inputs);
  Arrays Call(const OnnxGraph& body, const Arrays& arguments) {
    return lowering_.call(node_, body, arguments);
  }
  // The input that --state feeds this output to, if the body reads that.
  std::optional<Array> StateReadBy(const OnnxGraph& body, size_t output) const;
  Graph& graph() { return graph_; }
  Arrays& turns() const { return *lowering_.turns; }

  // An integer as an index, which is in range or has been through CheckIndices.
  Term Index(const Term& value, const Size& extent, bool is_check = false);
  // One that is out of range ends the run, and the message names the node.
  void CheckIndices(const Array& indices, const Size& extent);
  // The same for a condition that must hold throughout the shape.
  void Check(const Sizes& shape, const Formula& holds, const std::string& otherwise);

  // These refuse the node if the sizes are never so, and end a run in which they are not.
  void ExpectAtMost(const Size& size, const Size& most, const std::string& otherwise);
  // Returns the one that says more.
  Size ExpectEqual(const Size& a, const Size& b, const std::string& otherwise,
                   bool is_broadcast = false);

 private:
  Term ElementThroughMoves(const Array& list, int64_t i) const;
  void ExpectNone(const Size& excess, const std::string& fault);

  std::string NameOf(size_t input) const {
    return node_.HasInput(input) ? node_.inputs[input] : std::to_string(input);
  }

  const Node& node_;
  const Inputs inputs_;
  const Lowering& lowering_;
  Graph& graph_;
  std::set<std::string> asked_;
};

struct Operator {
  // NOLINTNEXTLINE(google-explicit-constructor): lets a table list plain functions.
  Operator(std::invocable<Op&> auto function) : lower(std::move(function)) {}

  // Gives the node's outputs, or as many of the first as are supported.
  std::function<Arrays(Op&)> lower;
  bool is_discontinuous = false;
  // Whether an input may be an int4 or a uint4, which it gets as bytes.
  bool takes_nibbles = false;
};

inline Operator TakingNibbles(Operator plain) {
  plain.takes_nibbles = true;
  return plain;
}

// Marks one whose result can jump when an input changes in its last bit, as a comparison's can,
// or a root's at the edge of its domain. No division before it becomes a multiplication that
// rounds.
inline Operator Discontinuous(Operator plain) {
  plain.is_discontinuous = true;
  return plain;
}

using OperatorTable = std::map<std::string, Operator, std::less<>>;

}  // namespace tiletune::model
