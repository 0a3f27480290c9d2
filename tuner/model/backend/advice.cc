#include "tuner/model/backend/advice.h"

#include <fmt/core.h>

#include <algorithm>
#include <ranges>

#include "common/text.h"
#include "tuner/model/lower.h"

namespace tiletune::model {
namespace {

// The steps in which a node's work is done.
struct Home {
  std::set<int> steps;
  bool is_own = false;
};

class Adviser {
 public:
  Adviser(const OnnxGraph& onnx, const Compilation& compilation)
      : onnx_(onnx), graph_(compilation.graph), placement_(compilation.placement) {
    FindOwnSteps();
    FindEpilogues();
    FollowTheRest();
    AddChecks();
  }

  NodeAdvice Advise(size_t index) const {
    const Node& node = onnx_.nodes[index];
    const auto nowhere = [&](const char* reason) {
      return NodeAdvice{node.Label(), node.type, "none", reason};
    };
    if (!IsNeeded(node)) return nowhere("no output needs it");
    const auto& [steps, is_own] = homes_[index];
    if (IsConstant(node) && node.type == "DequantizeLinear")
      return nowhere("it is a weight, which goes with the step that reads it");
    if (IsConstant(node) && !is_own) return nowhere("it is worked out when the model is compiled");
    if (steps.empty()) return nowhere("it has nothing to compute");

    std::vector<std::string> backends;
    const auto is_on_gpu = [&](int id) { return placement_.on_gpu.contains(id); };
    if (std::ranges::any_of(steps, [&](int id) { return placement_.UsesGpu(id); }))
      backends.emplace_back("vulkan");
    const auto on_cpu = std::ranges::find_if_not(steps, is_on_gpu);
    if (on_cpu != steps.end()) backends.emplace_back("cpu");
    const int telling = on_cpu != steps.end() ? *on_cpu : *steps.begin();
    const std::string reason = ReasonFor(telling);
    return {node.Label(), node.type, Join(backends, "+"),
            is_own ? reason
                   : fmt::format("it is part of '{}'; {}", graph_[telling].location.node, reason)};
  }

 private:
  std::string ReasonFor(int step) const {
    if (placement_.on_gpu.contains(step)) return "the GPU can run it";
    const auto reason = placement_.reasons.find(step);
    return reason != placement_.reasons.end() ? reason->second : "the device is a CPU";
  }

  bool IsNeeded(const Node& node) const {
    return std::ranges::any_of(node.outputs, [&](const auto& t) { return needed_.contains(t); });
  }

  bool IsConstant(const Node& node) const {
    return std::ranges::all_of(node.outputs, [&](const std::string& tensor) {
      const Value* value = lowered_->Find(tensor);
      return tensor.empty() || (value != nullptr && value->is_constant);
    });
  }

  // A step bears the name of one node, and may make the output of a later one.
  void FindOwnSteps() {
    std::map<std::string, std::set<int>> by_node;
    std::map<std::string, std::set<int>> by_tensor;
    for (const int id : placement_.order) {
      if (std::ranges::count(graph_.checks, id) > 0) continue;
      by_node[graph_[id].location.node].insert(id);
      if (!graph_[id].location.tensor.empty()) by_tensor[graph_[id].location.tensor].insert(id);
    }
    for (const Node& node : onnx_.nodes) {
      Home& home = homes_.emplace_back(Home());
      if (IsConstant(node)) continue;
      home.steps = by_node[node.Label()];
      home.is_own = !home.steps.empty();
      for (const std::string& tensor : node.outputs)
        home.steps.insert(by_tensor[tensor].begin(), by_tensor[tensor].end());
    }
  }

  // An epilogue keeps no names, so its steps go to the like nodes that follow the product.
  void FindEpilogues() {
    static const std::set<std::pair<std::string_view, StepKind>> kLikes = {
        {"Add", StepKind::kBias},       {"Add", StepKind::kResidual}, {"Relu", StepKind::kRelu},
        {"Clip", StepKind::kRelu},      {"Clip", StepKind::kRelu6},   {"Mul", StepKind::kMul},
        {"Div", StepKind::kMul},        {"Gelu", StepKind::kGelu},    {"Tanh", StepKind::kTanh},
        {"Sigmoid", StepKind::kSigmoid}};
    // By tensor, the product that makes it, and the steps of that still to come.
    std::map<std::string, std::pair<int, std::vector<EpilogueStep>>> open;
    for (size_t i = 0; i < homes_.size(); ++i) {
      const Node& node = onnx_.nodes[i];
      for (const int step : homes_[i].is_own ? homes_[i].steps : std::set<int>()) {
        const auto* call = graph_[step].As<KernelCall>();
        if (call != nullptr && call->workload->epilogue() != nullptr)
          open[node.outputs[0]] = {step, call->workload->epilogue()->steps};
      }
      for (const std::string& input : node.inputs) {
        if (!open.contains(input) || !homes_[i].steps.empty()) continue;
        auto [step, rest] = open.at(input);
        const auto like = std::ranges::find_if(
            rest, [&](const EpilogueStep& s) { return kLikes.contains({node.type, s.kind}); });
        if (like == rest.end()) continue;
        homes_[i].steps = {step};
        open[node.outputs[0]] = {step, {like + 1, rest.end()}};
      }
    }
  }

  // A node with no step is within those of its readers, or else of what it reads.
  void FollowTheRest() {
    for (const Declaration& output : onnx_.outputs) needed_.insert(output.name);
    std::map<std::string, std::set<int>> steps_at;
    const auto pass = [&](size_t i, const auto& from, const auto& to) {
      std::set<int>& steps = homes_[i].steps;
      if (!IsNeeded(onnx_.nodes[i]) || IsConstant(onnx_.nodes[i])) return;
      for (const std::string& tensor : steps.empty() ? from : std::vector<std::string>())
        steps.insert(steps_at[tensor].begin(), steps_at[tensor].end());
      for (const std::string& tensor : to) steps_at[tensor].insert(steps.begin(), steps.end());
    };
    for (size_t i = homes_.size(); i-- > 0;) {
      const std::vector<std::string> reads = onnx_.nodes[i].Reads();
      if (IsNeeded(onnx_.nodes[i])) needed_.insert(reads.begin(), reads.end());
      pass(i, onnx_.nodes[i].outputs, reads);
    }
    steps_at.clear();
    for (size_t i = 0; i < homes_.size(); ++i)
      pass(i, onnx_.nodes[i].Reads(), onnx_.nodes[i].outputs);
  }

  // A check stands beside its node, and no other is part of it.
  void AddChecks() {
    for (const int check : graph_.checks) {
      for (size_t i = 0; i < homes_.size(); ++i) {
        if (onnx_.nodes[i].Label() != graph_[check].location.node) continue;
        homes_[i].steps.insert(check);
        homes_[i].is_own = true;
      }
    }
  }

  const OnnxGraph& onnx_;
  const Graph& graph_;
  const Placement& placement_;
  const std::unique_ptr<Lowered> lowered_ = Lower(onnx_);
  std::set<std::string> needed_;
  // By node.
  std::vector<Home> homes_;
};

}  // namespace

std::vector<NodeAdvice> Advise(const OnnxGraph& onnx, const Compilation& compilation) {
  const Adviser adviser(onnx, compilation);
  std::vector<NodeAdvice> advice;
  for (size_t i = 0; i < onnx.nodes.size(); ++i) advice.push_back(adviser.Advise(i));
  return advice;
}

}  // namespace tiletune::model
