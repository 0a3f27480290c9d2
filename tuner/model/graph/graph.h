// A model as tensors, each of which is a map or a kernel's result from others, or comes out of a
// branch or a loop. Their shapes are known, or are known in terms of symbols.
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
  // Empty unless some of its sizes are open. The workload then has their usual values.
  Sizes open_sizes;
  // For one of several kernels that share a packed weight: whose best config decides its panel.
  std::optional<Workload> lead;
  // It makes the first input, and its tensors are among the operands.
  std::optional<Map> prologue;

  // Of its output, as its epilogue sees that.
  Size Columns() const;
};

// Of an operation whose list of sizes may have open ones. `example` need not have their values.
KernelCall CallOf(const Workload& example, const Sizes& sizes, std::map<std::string, int> operands);

// An int64, which becomes the symbol's value. It is among the graph's checks, and so comes before
// all that hangs on the symbol.
struct Measure {
  int source;
  Symbol symbol;
};

// A state that has room to grow along an axis, with a part written there from `start` on. It takes
// the state's own memory.
struct Append {
  int state;
  Map part;
  int axis;
  Size start;
};

class Graph;

// A graph within a step.
struct Body {
  std::shared_ptr<const Graph> graph;
  // The values outside that its inputs take, in order.
  std::vector<int> operands;
};

// A branch runs its first body if the condition holds, and else its second.
//
// A loop has one body. Its first inputs are its state, which its first outputs replace after each
// turn. That starts with the condition for another turn, and the turn's number. Each further output
// is a row of a result that has one for each turn.
struct Control {
  int condition;
  std::vector<Body> bodies;
  // Of a loop: how many values its state has, and its turns, if those are known.
  size_t carried = 0;
  std::optional<Size> turns;

  bool is_loop() const { return bodies.size() == 1; }
  // Of each body, for estimates.
  double Repeats() const { return Roughly(turns.value_or(1)); }
};

// What a Control makes of one of its bodies' outputs.
struct Result {
  int control;
  size_t output;
};

// What a value is called in the ONNX model.
struct SourceLocation {
  std::string node;
  // Empty for one that a node only needs on its way.
  std::string tensor;
  // The tensor's axes, outermost in memory first. Empty if that is their own order.
  std::vector<int> order;
};

// Values that are equal but for rounding, of which only one is to be computed.
struct Forms {
  std::string site;
  // The usual one comes first.
  std::vector<std::string> names;
  std::vector<int> values;
};

// What a value is the softmax of, along its last axis.
struct SoftmaxOf {
  int scores;
  // Whether a row that is all minus infinity gives zeros.
  bool is_safe;
};

struct Value {
  std::variant<Input, SharedTensor, Map, KernelCall, Control, Result, Measure, Append> source;
  Element element = Element::kF32;
  Sizes shape;
  SourceLocation location;
  // Whether it is worked out when compiling. It then hangs on no input, open size, branch or loop.
  bool is_constant = false;
  // For halves that a node has computed: the floats that they are rounded from. A half is only a
  // way to store a number, so later nodes read those.
  std::optional<int> unrounded;
  // For a small one that hangs on symbols alone, as a shape does: its elements, which read nothing.
  Terms listed;
  // For bytes: whether they are unpacked from 4 bits, or from fewer.
  bool is_nibbles = false;
  // For a constant that is used as a weight is, but holds angles: no conversion rounds it.
  bool is_exact = false;
  // For a copy of one of these, until a pass chooses among them.
  std::optional<Forms> forms;
  std::optional<SoftmaxOf> softmax;

  template <typename T>
  const T* As() const {
    return std::get_if<T>(&source);
  }
  Size size() const { return ElementCount(shape); }
  Size bytes() const { return size() * TraitsOf(element).bytes; }

  // The values that it reads, each once.
  std::vector<int> Reads() const;
};

struct NamedValue {
  std::string name;
  int value = 0;
  Sizes shape;
};

// A symbol, and how it gets from one run to the next.
struct GraphSymbol {
  Symbol symbol;
  // The values that matter most, if the user has named any.
  std::vector<int64_t> usual;
  // Set if it is part of the state. It then starts at its lower bound.
  std::optional<Size> next;
  // Whether it is that of a state that is only appended to.
  bool is_length = false;
  // What the model needs it to equal, if it has said.
  std::optional<Size> equal;
  // All that it must equal in every run. A broadcast or a branch does not say that.
  Sizes always_equal;
};

// An input that is the runtime's own.
struct GraphState {
  // As the ONNX model has it.
  NamedValue input;
  std::string output;
  // Then the output is gone from the graph, and the input of that name is the room for it.
  bool is_in_place = false;
  bool grows = false;
};

// Values are known by their index, which is also what a term's Read names.
class Graph {
 public:
  // These throw InputError for a shape beyond the limits.
  int AddInput(Element element, const Sizes& shape, const SourceLocation& location = {});
  int Add(SharedTensor tensor, const SourceLocation& location = {});
  int Add(Map map, const SourceLocation& location = {});
  int Add(KernelCall call, const Sizes& shape, const SourceLocation& location = {});
  int Add(Value value);
  // One that is computed at each run, though it may read only constants.
  int AddStep(Map map, const SourceLocation& location);
  // The floats, rounded.
  int AddHalves(int floats);
  // Takes back the latest values, which nothing else may read.
  void Truncate(int size);

  const Value& operator[](int value) const { return values_.at(value); }
  int size() const { return static_cast<int>(values_.size()); }
  SourceLocation& location(int value) { return values_.at(value).location; }
  void KeepExact(int value) { values_.at(value).is_exact = true; }
  std::optional<Forms>& forms(int value) { return values_.at(value).forms; }
  void MarkSoftmax(int value, const SoftmaxOf& of) { values_.at(value).softmax = of; }

  // Its elements must stay the same for whoever reads it, and it must not be a constant.
  void Redefine(int value, Map map);
  void Redefine(int value, KernelCall call);
  void Redefine(int value, Control control);
  void Redefine(int value, Append append);

  // The values that must be computed at each run, each after those that it reads.
  std::vector<int> Steps() const;

  // By value, the steps that read it. An output or a check has kCaller among them.
  static constexpr int kCaller = -1;
  std::vector<std::set<int>> Readers() const;

  // The status for a run that ends for this reason.
  int AddFault(std::string reason);
  const std::vector<std::string>& faults() const { return *faults_; }
  // Its id is set here.
  Symbol AddSymbol(const std::string& name, const DimRange& range);
  // By id.
  std::vector<GraphSymbol>& symbols() const { return *symbols_; }
  // An empty graph with the same faults and symbols.
  Graph NewBody() const;

  std::vector<NamedValue> inputs;
  std::vector<NamedValue> outputs;
  // Values that nothing reads, but that are computed at each run because that may fail.
  std::vector<int> checks;
  std::vector<GraphState> states;

 private:
  std::deque<Value> values_;
  std::shared_ptr<std::vector<std::string>> faults_ = std::make_shared<std::vector<std::string>>();
  std::shared_ptr<std::vector<GraphSymbol>> symbols_ = std::make_shared<std::vector<GraphSymbol>>();
};

// Values that need no copy, as they can lie within others: by value, that other and the elements
// before it there.
using Overlaps = std::map<int, std::pair<int, int64_t>>;

// The roots and all that they read, each after what it reads. One that is not wanted is not looked
// into either.
std::vector<int> InOrder(const Graph& graph, std::span<const int> roots,
                         const std::function<bool(int)>& is_wanted);

// The graph, and then the bodies within it, however deep.
void ChangeEachGraph(Graph& graph, const std::function<void(Graph&)>& change);
// Those of the bodies too, with how often each is thought to run.
void ForEachStep(const Graph& graph, const std::function<void(const Value&, double repeats)>& visit,
                 double repeats = 1);

// The value that the map copies without moving an element, if there is one.
std::optional<int> AliasOf(const Graph& graph, const Map& map);
// The value that this one is such a copy of, or else itself.
int PastAlias(const Graph& graph, int value);

// Its map, or the copy that an Append comes to.
std::optional<Map> MapOf(const Graph& graph, const Value& value);

// The term with each read of the value replaced by the element of the map.
Term Inline(const Term& term, int value, const Map& map);
// With the formulas of the maps that it reads put in, and of those that they read, as far as they
// are wanted and have no reduction. It stops short of growing beyond `max_terms`.
Term Traced(const Graph& graph, Term term, size_t max_terms,
            const std::function<bool(const Term& read)>& is_wanted);

Term RenumberReads(const Term& term, const std::function<int(int)>& number_of);
bool IsReadOf(const Term& part, int value);

// The half that the term only widens, or else the term.
inline const Term& PastWidening(const Term& term) {
  return term.Calls(Function::kCast) && term[0].element() == Element::kF16 ? term[0] : term;
}

// The element at the same place in memory as the one that a map of this shape is computing.
Term ReadInOrder(const Graph& graph, int value, const Sizes& shape);

}  // namespace tiletune::model
