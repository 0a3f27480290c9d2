#include "tuner/model/model.h"

#include <algorithm>

#include "tuner/model/rules/rules.h"
#include "tuner/model/variants.h"

namespace tiletune::model {
namespace {

constexpr int64_t kMaxWarmWeightBytes = 8 << 20;

}  // namespace

std::vector<ModelWorkload> PlannedModel::Workloads() const {
  std::vector<ModelWorkload> all;
  ForEachStep(graph, [&](const Value& step, double repeats) {
    const auto* call = step.As<KernelCall>();
    if (call == nullptr || !call->workload->is_tunable()) return;
    const std::vector<Variant> variants = VariantsOf(graph, *call);
    for (const Variant& variant : variants) {
      const bool is_extra = &variant != &variants.front();
      const ModelWorkload own{.workload = Tunable(variant.call.workload),
                              .lead = is_extra ? variant.call.lead : std::nullopt,
                              .is_extra = is_extra};
      const auto known = std::ranges::find_if(all, [&](const ModelWorkload& w) {
        return w.workload == own.workload && w.lead == own.lead;
      });
      ModelWorkload& entry = known != all.end() ? *known : all.emplace_back(own);
      entry.is_extra = entry.is_extra && is_extra;
      ++entry.count;
      entry.calls += repeats * variant.weight;
      if (!is_extra) entry.layers.emplace_back(step.location.node, repeats);
    }
  });
  return all;
}

bool PlannedModel::HasColdWeights() const {
  int64_t bytes = 0;
  for (const ModelWorkload& w : Workloads()) {
    if (!w.is_extra) bytes += w.count * PackedInputBytes(*w.workload);
  }
  return bytes > kMaxWarmWeightBytes;
}

PlannedModel PlanModel(OnnxGraph onnx, const PlanOptions& options) {
  ApplyRules(onnx, options.math == Math::kStrict);
  const std::unique_ptr<Lowered> lowered = Lower(onnx);
  PlannedModel planned{lowered->graph, lowered->unsupported};
  for (const auto& [output, input] : onnx.states) {
    if (planned.unsupported.empty() && MissingDims(onnx).empty())
      planned.graph.states.push_back({{input}, output});
  }
  Convert(planned.graph, options);
  planned.undecided = planned.graph;
  planned.options = {options.math, options.max_workspace_bytes, options.conversion};
  Decisions usual;
  Optimise(planned.graph, options, usual);
  return planned;
}

Graph PlannedModel::With(Decisions& decisions) const {
  Graph decided = undecided;
  Optimise(decided, options, decisions);
  return decided;
}

}  // namespace tiletune::model
