// What a rule's replacement works with: the place in the graph where its pattern has matched.
#pragma once

#include <deque>
#include <set>

#include "tuner/model/lower.h"
#include "tuner/model/rules/pattern.h"

namespace tiletune::model::rules {

struct RewriteOptions {
  // Only rewrites that change no bit of the result.
  bool is_strict = false;
  // If not, the shapes are only examples, and none may be built into the graph.
  bool are_shapes_final = true;
};

class Rewriter;

struct Rule {
  std::string_view name;
  Pattern pattern;
  // Returns whether it has replaced the node. If not, it must have changed nothing.
  bool (*replace)(Rewriter&);
  // Whether it may change the last bits of a result.
  bool rounds = false;
};

class Rewriter {
 public:
  // The graph is as it was lowered, or has been changed only by rules.
  Rewriter(OnnxGraph& graph, Lowered& lowered, RewriteOptions options);

  // Goes through the graph once, and returns how often the rule has fired.
  int Sweep(const Rule& rule);

  const RewriteOptions& options() const { return options_; }
  const OnnxGraph& graph() const { return graph_; }

  // The node whose first output has matched the whole pattern.
  const Node& root() const { return *root_; }

  // By a label in the pattern: the tensor, the node that makes it, and a constant's values.
  bool Has(const std::string& label) const { return bindings_.contains(label); }
  const std::string& operator[](const std::string& label) const { return bindings_.at(label); }
  const Node& NodeOf(const std::string& label) const { return *producers_.at((*this)[label]); }
  const Tensor& ConstantOf(const std::string& label) const {
    return *graph_.Constant((*this)[label]);
  }

  // Null where a node's input is absent or is not a constant.
  const Tensor* ConstantInput(const Node& node, size_t input) const;

  // By a tensor's name. Null if its shape is not known.
  const Value* Find(const std::string& tensor) const { return lowered_.Find(tensor); }
  SharedTensor Compute(const std::string& tensor);
  // Of a constant: whether it is halves that are not quite the floats that its readers get.
  bool IsChangedByRounding(const std::string& tensor);
  // An output of the model counts as one more.
  int CountReaders(const std::string& tensor) const;
  // Whether anything that depends on it is rounded or compared.
  bool ReachesAThreshold(const std::string& tensor) const {
    return before_threshold_.contains(tensor);
  }

  // These two give the name of what they add.
  std::string Add(Tensor constant);
  std::string Add(Node node);

  // Each of these replaces the root and returns true, but an Identity whose name must be kept
  // stays. A node takes over the root's first output, and its name unless it has one.
  bool Replace(Node node);
  bool Replace(const std::string& tensor);
  bool ReplaceByConstants(const std::vector<SharedTensor>& outputs);

 private:
  void Survey();
  void Keep(Node node);

  OnnxGraph& graph_;
  Lowered& lowered_;
  const RewriteOptions options_;
  NameMaker names_;
  // The labels of unsupported nodes, and the tensors that subgraphs read.
  std::set<std::string> refused_;
  std::set<std::string> captured_;

  // As they were before the sweep.
  std::map<std::string, int> reader_counts_;
  std::set<std::string> before_threshold_;

  std::deque<Node> kept_;
  std::map<std::string, const Node*> producers_;
  std::map<std::string, std::string> renamed_;
  const Node* root_ = nullptr;
  Bindings bindings_;
};

bool IsFinite(const Tensor& tensor);

}  // namespace tiletune::model::rules
