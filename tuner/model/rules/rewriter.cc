#include "tuner/model/rules/rewriter.h"

#include <algorithm>
#include <cmath>
#include <ranges>

#include "common/interrupt.h"
#include "tuner/model/onnx/onnx_file.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model::rules {
namespace {

// Whether its result can jump when an input changes in its last bit. An unknown one might.
bool IsThreshold(const OnnxGraph& graph, const Node& node) {
  if (node.type == "Div")
    return node.inputs.size() != 2 || graph.Constant(node.inputs[1]) == nullptr;
  const std::optional<Element> to = ElementOfOnnx(node.Get<int64_t>("to", 0));
  if (node.type == "Cast") return to != Element::kF32 && to != Element::kF64;
  if (node.type == "MaxPool") return node.outputs.size() > 1;
  const auto known = Operators().find(node.type);
  return known == Operators().end() || known->second.is_discontinuous;
}

}  // namespace

Rewriter::Rewriter(OnnxGraph& graph, Lowered& lowered, RewriteOptions options)
    : graph_(graph), lowered_(lowered), options_(options), names_(graph) {
  for (const Unsupported& unsupported : lowered.unsupported) refused_.insert(unsupported.node);
  for (const Node& node : graph.nodes) captured_.insert(node.captures.begin(), node.captures.end());
}

void Rewriter::Survey() {
  reader_counts_.clear();
  before_threshold_.clear();
  for (const Declaration& output : graph_.outputs) ++reader_counts_[output.name];
  for (const Node& node : graph_.nodes | std::views::reverse) {
    const bool passes_on = node.type != "Shape" && node.type != "Size" &&
                           std::ranges::any_of(node.outputs, [&](const auto& output) {
                             return ReachesAThreshold(output);
                           });
    for (const std::string& tensor : node.Reads()) {
      ++reader_counts_[tensor];
      if (passes_on || IsThreshold(graph_, node)) before_threshold_.insert(tensor);
    }
  }
}

int Rewriter::Sweep(const Rule& rule) {
  Survey();
  const FindProducer producer_of = [&](const std::string& tensor) -> const Node* {
    if (tensor == root_->outputs[0]) return root_;
    const auto found = producers_.find(tensor);
    return found == producers_.end() ? nullptr : found->second;
  };
  int count = 0;
  for (Node& node : graph_.nodes) {
    ThrowIfInterrupted();
    for (std::string& input : node.inputs) {
      if (const auto other = renamed_.find(input); other != renamed_.end()) input = other->second;
    }
    root_ = &node;
    std::optional<Bindings> match;
    if (!refused_.contains(node.Label()))
      match = Match(rule.pattern, node.outputs[0], graph_, producer_of);
    bindings_ = match.value_or(Bindings());
    if (match && rule.replace(*this)) {
      ++count;
    } else {
      Keep(node);
    }
  }
  graph_.nodes.assign(std::make_move_iterator(kept_.begin()), std::make_move_iterator(kept_.end()));
  kept_.clear();
  producers_.clear();
  renamed_.clear();
  return count;
}

// A node that could not be lowered may mean anything, so no pattern reaches through it.
void Rewriter::Keep(Node node) {
  const Node& kept = kept_.emplace_back(std::move(node));
  if (refused_.contains(kept.Label())) return;
  for (const std::string& output : kept.outputs) producers_[output] = &kept;
}

const Tensor* Rewriter::ConstantInput(const Node& node, size_t input) const {
  return input < node.inputs.size() ? graph_.Constant(node.inputs[input]) : nullptr;
}

SharedTensor Rewriter::Compute(const std::string& tensor) {
  return lowered_.constants.Compute(lowered_.values.at(tensor));
}

bool Rewriter::IsChangedByRounding(const std::string& tensor) {
  const std::optional<int> unrounded = Find(tensor)->unrounded;
  if (!unrounded) return false;
  const SharedTensor floats = lowered_.constants.Compute(*unrounded);
  const SharedTensor halves = Compute(tensor);
  for (size_t i = 0; i < floats->size(); ++i) {
    if (std::islessgreater(floats->At(i), halves->At(i))) return true;
  }
  return false;
}

int Rewriter::CountReaders(const std::string& tensor) const {
  const auto found = reader_counts_.find(tensor);
  return found == reader_counts_.end() ? 0 : found->second;
}

std::string Rewriter::Add(Tensor constant) {
  std::string name = names_.Fresh(root_->outputs[0] + "_constant");
  graph_.constants[name] = std::make_shared<const Tensor>(std::move(constant));
  return name;
}

std::string Rewriter::Add(Node node) {
  node.outputs = {names_.Fresh(fmt::format("{}_{}", root_->outputs[0], node.type))};
  node.name = root_->name.empty() ? "" : names_.Fresh(root_->name);
  Keep(node);
  return node.outputs[0];
}

bool Rewriter::Replace(Node node) {
  if (node.name.empty()) node.name = root_->name;
  node.outputs = {root_->outputs[0]};
  Keep(std::move(node));
  return true;
}

// An output must keep its name, and so must what a subgraph reads.
bool Rewriter::Replace(const std::string& tensor) {
  const std::string& old_name = root_->outputs[0];
  if (!graph_.IsOutput(old_name) && !captured_.contains(old_name)) {
    renamed_[old_name] = tensor;
    return true;
  }
  return root_->type != "Identity" && Replace({"Identity", {tensor}});
}

bool Rewriter::ReplaceByConstants(const std::vector<SharedTensor>& outputs) {
  for (size_t i = 0; i < outputs.size(); ++i) {
    if (outputs[i]) graph_.constants[root_->outputs[i]] = outputs[i];
  }
  return true;
}

bool IsFinite(const Tensor& tensor) {
  for (size_t i = 0, size = tensor.size(); i < size; ++i) {
    if (!std::isfinite(tensor.At(i))) return false;
  }
  return true;
}

}  // namespace tiletune::model::rules
