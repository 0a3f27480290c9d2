// An ONNX model in plain types: what is read, rewritten and saved.
#pragma once

#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "common/tensor.h"
#include "kernels/map/size.h"

namespace tiletune::model {

inline constexpr int kNewestOpset = 29;
// Of graphs within graphs.
inline constexpr int kMaxNesting = 16;

// The limits of any tensor in a model.
inline constexpr size_t kMaxModelRank = 12;
inline constexpr int64_t kMaxModelElements = INT32_MAX;

// Throws Refusal if the shape may be beyond them.
void CheckTensorShape(const Sizes& shape);

// Element i is value_at(i).
Tensor Tabulate(Element element, const Shape& shape, const std::function<double(size_t)>& value_at);

using SharedTensor = std::shared_ptr<const Tensor>;

struct OnnxGraph;

// An attribute that no rewrite changes.
struct Opaque {
  // Empty within a subgraph, which is saved whole.
  std::string encoded;
  // Set for a subgraph.
  std::shared_ptr<const OnnxGraph> graph;
};

using Attribute = std::variant<int64_t, float, std::string, std::vector<int64_t>,
                               std::vector<float>, std::vector<std::string>, SharedTensor, Opaque>;
using Attributes = std::map<std::string, Attribute>;

struct Node {
  // Such as "Conv", or "com.example::Conv" outside ONNX's own domain.
  std::string type;
  // One that is left out is empty.
  std::vector<std::string> inputs;
  std::vector<std::string> outputs;
  Attributes attributes;
  std::string name;
  // What its subgraphs read from outside.
  std::vector<std::string> captures;
  // Its other fields, encoded. Absent unless the node is from a file.
  std::optional<std::string> other_fields;
  // The PyTorch module that it came from, as in "encoder.layers.3.fc1", if the file says.
  std::string module;

  // Its name, or else that of what it makes.
  const std::string& Label() const;

  bool HasInput(size_t input) const { return input < inputs.size() && !inputs[input].empty(); }
  // Inputs and captures.
  std::vector<std::string> Reads() const;

  // Null if it is absent or of another type.
  template <typename T>
  const T* Find(const std::string& attribute) const {
    const auto found = attributes.find(attribute);
    return found == attributes.end() ? nullptr : std::get_if<T>(&found->second);
  }
  template <typename T>
  T Get(const std::string& attribute, const T& fallback) const {
    return Find<T>(attribute) != nullptr ? *Find<T>(attribute) : fallback;
  }
};

// An extent, or the name of a symbolic one.
using Dim = std::variant<int64_t, std::string>;

// What the file says of a tensor.
struct Declaration {
  std::string name;
  // Such as "float32" or "sequence".
  std::string type;
  // Empty for a type that is not supported.
  std::optional<Element> element;
  std::optional<std::vector<Dim>> dims;
  std::string description;

  // If every extent is known.
  std::optional<Shape> FixedShape() const;
};

// What the user says of a dimension. Both bounds are included.
struct DimRange {
  int64_t low = 0;
  int64_t high = 0;
  // The values that matter most.
  std::vector<int64_t> usual;

  bool is_fixed() const { return low == high; }
};

using DimRanges = std::map<std::string, DimRange>;

// An initializer of int4 or uint4. Its constant is its bytes, with the earlier value in the low
// half.
struct Nibbles {
  bool is_signed = false;
  Shape shape;
};

// The output is the input's value in the next run.
struct StatePair {
  std::string output;
  std::string input;
};

struct OnnxGraph {
  int opset = kNewestOpset;
  std::vector<Declaration> inputs;
  std::vector<Declaration> outputs;
  // Of the tensors between them, and of initializers whose type is not supported.
  std::vector<Declaration> others;
  std::map<std::string, SharedTensor> constants;
  std::map<std::string, Nibbles> nibbles;
  // Each comes after those that it reads.
  std::vector<Node> nodes;
  std::string description;
  // What a subgraph reads from the graphs around it.
  std::vector<std::string> captures;
  // The rest of the file, encoded.
  std::string shell;
  // The other files that it was read from.
  std::vector<std::filesystem::path> external_data;

  // These two are from the user. A range is for a dimension of the inputs, or for a size that the
  // data decides, which goes by the name of a tensor.
  DimRanges ranges;
  std::vector<StatePair> states;

  // Null unless the tensor is an initializer, of whole bytes.
  const Tensor* Constant(const std::string& name) const;
  bool IsInput(const std::string& tensor) const;
  bool IsOutput(const std::string& tensor) const;
};

// Throws InputError if they form a cycle, or if a tensor has no source or two.
void SortNodes(OnnxGraph& graph);

// Also removes the constants that nothing reads. Returns how many nodes it has removed.
int RemoveDeadCode(OnnxGraph& graph);

// ONNX lets nodes share a name.
void MakeLabelsUnique(OnnxGraph& graph);

// Equal for graphs that compute alike from equal weights, whatever their tensors are called.
std::string HashOf(const OnnxGraph& graph);

// Those of the inputs, in order and each once.
std::vector<std::string> SymbolicDims(const OnnxGraph& graph);

// Those that have no range either.
std::vector<std::string> MissingDims(const OnnxGraph& graph);
void SetDims(OnnxGraph& graph, const std::map<std::string, int64_t>& extents);

// One that is not fixed is named by its formula.
std::vector<Dim> DimsOf(const Sizes& shape);

// "[batch, 3, 224, 224]".
std::string FormatDims(const std::vector<Dim>& dims);
std::string FormatDims(const Shape& shape);
std::string FormatDims(const std::vector<Size>& shape);

// Gives one that is not yet in the graph.
class NameMaker {
 public:
  explicit NameMaker(const OnnxGraph& graph);
  std::string Fresh(const std::string& stem);

 private:
  // How many have been made from each.
  std::map<std::string, int> taken_;
};

}  // namespace tiletune::model
