#include "tuner/model/model.h"

#include <algorithm>

#include "tuner/model/rules/rules.h"

namespace tiletune::model {
namespace {

constexpr int64_t kMostWarmWeightBytes = 8 << 20;

}  // namespace

std::vector<ModelWorkload> PlannedModel::Workloads() const {
  std::vector<ModelWorkload> all;
  for (const int id : flow.Steps()) {
    const auto* product = flow[id].As<Product>();
    if (product == nullptr) continue;
    const auto known = std::ranges::find(all, product->workload, &ModelWorkload::workload);
    ++(known != all.end() ? *known : all.emplace_back(ModelWorkload{product->workload})).count;
  }
  return all;
}

bool PlannedModel::HasColdWeights() const {
  int64_t bytes = 0;
  for (const auto& [workload, count] : Workloads()) {
    if (workload.packs_ahead()) bytes += count * Inputs(workload)[1].bytes();
  }
  return bytes > kMostWarmWeightBytes;
}

PlannedModel PlanModel(Graph graph, const PlanOptions& options) {
  ApplyRules(graph, options.math == Math::kStrict);
  const std::unique_ptr<Lowered> lowered = Lower(graph);
  PlannedModel planned{lowered->flow, lowered->unsupported};
  Optimise(planned.flow, options);
  return planned;
}

}  // namespace tiletune::model
