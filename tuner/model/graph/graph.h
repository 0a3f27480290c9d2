// A model as tensors of known shape, each of which is a map or a matrix product of others.
#pragma once

#include <deque>
#include <map>
#include <set>
#include <span>
#include <string>
#include <variant>
#include <vector>

#include "kernels/map/rewrite.h"
#include "kernels/ops/operation.h"
#include "tuner/model/onnx/graph.h"

namespace tiletune::model {

// An input of the model, or the output of a node that is not supported.
struct Input {};

struct KernelCall {
  Workload workload;
  // The value for each of the workload's inputs, by name. Only their order in memory counts.
  std::map<std::string, int> operands;
  // The workload that it is a row tile of, if it is one. That one's config will do for it.
  std::optional<Workload> whole;
};

// What a value is called in the ONNX model.
struct SourceLocation {
  std::string node;
  // Empty for one that a node only needs on its way.
  std::string tensor;
  // The tensor's axes, outermost in memory first. Empty if that is their own order.
  std::vector<int> order;
};

struct Value {
  std::variant<Input, SharedTensor, Map, KernelCall> source;
  Element element = Element::kF32;
  Shape shape;
  SourceLocation location;
  // Whether it depends on nothing that is given.
  bool is_constant = false;
  // For halves that a node has computed: the floats that they are rounded from. A half is only a
  // way to store a number, so later nodes read those.
  std::optional<int> unrounded;

  template <typename T>
  const T* As() const {
    return std::get_if<T>(&source);
  }
  int64_t size() const { return ElementCount(shape); }
  int64_t bytes() const { return size() * TraitsOf(element).bytes; }

  // The values that it reads, each once.
  std::vector<int> Reads() const;
};

struct NamedValue {
  std::string name;
  int value = 0;
  Shape shape;
};

// Values are known by their index, which is also what a term's Read names.
class Graph {
 public:
  // These throw InputError for a shape beyond the limits.
  int AddInput(Element element, const Shape& shape, const SourceLocation& location = {});
  int Add(SharedTensor tensor, const SourceLocation& location = {});
  int Add(Map map, const SourceLocation& location = {});
  int Add(KernelCall call, const Shape& shape, const SourceLocation& location = {});
  // The floats, rounded.
  int AddHalves(int floats);
  // Takes back the latest values, which nothing else may read.
  void Truncate(int size);

  const Value& operator[](int value) const { return values_.at(value); }
  int size() const { return static_cast<int>(values_.size()); }
  SourceLocation& location(int value) { return values_.at(value).location; }

  // Its elements must stay the same for whoever reads it, and it must not be a constant.
  void Redefine(int value, Map map);
  void Redefine(int value, KernelCall call);

  // The values that must be computed at each run, each after those that it reads.
  std::vector<int> Steps() const;

  // By value, the steps that read it. An output or a check has kCaller among them.
  static constexpr int kCaller = -1;
  std::vector<std::set<int>> Readers() const;

  // The status for a run that ends for this reason.
  int AddFault(std::string reason);
  const std::vector<std::string>& faults() const { return faults_; }

  std::vector<NamedValue> inputs;
  std::vector<NamedValue> outputs;
  // Values that nothing reads, but that are computed at each run because that may fail.
  std::vector<int> checks;

 private:
  int Add(Value value);

  std::deque<Value> values_;
  std::vector<std::string> faults_;
};

// The roots and all that they read, each after what it reads. One that is not wanted is not looked
// into either.
std::vector<int> InOrder(const Graph& graph, std::span<const int> roots,
                         const std::function<bool(int)>& is_wanted);

// The value that the map copies without moving an element, if there is one.
std::optional<int> AliasOf(const Graph& graph, const Map& map);
// The value that this one is such a copy of, or else itself.
int PastAlias(const Graph& graph, int value);

bool IsReadOf(const Term& part, int value);

// The element at the same place in memory as the one that a map of this shape is computing.
Term ReadInOrder(const Graph& graph, int value, const Shape& shape);

}  // namespace tiletune::model
