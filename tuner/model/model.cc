#include "tuner/model/model.h"

#include <algorithm>

#include "tuner/model/rules/rules.h"

namespace tiletune::model {
namespace {

constexpr int64_t kMaxWarmWeightBytes = 8 << 20;

}  // namespace

std::vector<ModelWorkload> PlannedModel::Workloads() const {
  std::vector<ModelWorkload> all;
  ForEachStep(graph, [&](const Value& step, double repeats) {
    const auto* call = step.As<KernelCall>();
    if (call == nullptr || !call->workload->is_tunable()) return;
    const Workload tuned = Tunable(call->workload);
    const auto known = std::ranges::find(all, tuned, &ModelWorkload::workload);
    ModelWorkload& entry = known != all.end() ? *known : all.emplace_back(ModelWorkload{tuned});
    ++entry.count;
    entry.calls += repeats;
  });
  return all;
}

bool PlannedModel::HasColdWeights() const {
  int64_t bytes = 0;
  for (const auto& [workload, count, calls] : Workloads()) {
    if (workload->packs_ahead()) bytes += count * WeightOf(*workload)->bytes();
  }
  return bytes > kMaxWarmWeightBytes;
}

PlannedModel PlanModel(OnnxGraph onnx, const PlanOptions& options) {
  ApplyRules(onnx, options.math == Math::kStrict);
  const std::unique_ptr<Lowered> lowered = Lower(onnx);
  PlannedModel planned{lowered->graph, lowered->unsupported};
  Optimise(planned.graph, options);
  return planned;
}

}  // namespace tiletune::model
