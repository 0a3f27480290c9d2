#include "tuner/model/backend/kernel_set.h"

#include <algorithm>

#include "kernels/map/encode.h"

namespace tiletune::model {
namespace {

// With its tensors numbered from 0, so that like layers share a kernel.
Map Anonymous(const Value& value) {
  const std::vector<int> reads = value.Reads();
  const auto number_of = [&](int read) {
    return static_cast<int>(std::ranges::find(reads, read) - reads.begin());
  };
  const Map& map = *value.As<Map>();
  return {map.shape, RenumberReads(map.term, number_of), map.unroll};
}

}  // namespace

std::string KernelOrder::Key() const {
  const auto* call = std::get_if<KernelCall>(&what);
  if (call == nullptr) return target.isa.name + Hash(EncodeMap(std::get<Map>(what)));
  return target.isa.name + Spell(call->workload) + (call->whole ? Spell(*call->whole) : "");
}

std::vector<int> StepsToWrite(const Graph& graph, const Placement& placement) {
  std::vector<int> steps = placement.order;
  for (const NamedValue& output : graph.outputs) {
    const Value& value = graph[output.value];
    if (value.is_constant && value.size() > 0 && placement.on_gpu.empty())
      steps.push_back(output.value);
  }
  return steps;
}

KernelSet::KernelSet(const Graph& graph, const Placement& placement, Targets targets,
                     const BuildKernels& build)
    : targets_(std::move(targets)) {
  Order(graph, placement);
  built_ = build(orders_);
}

void KernelSet::Order(const Graph& graph, const Placement& placement) {
  for (const int id : StepsToWrite(graph, placement)) {
    if (const auto* control = graph[id].As<Control>()) {
      for (size_t i = 0; const Body& body : control->bodies)
        Order(*body.graph, placement.bodies.at(id)[i++]);
    } else if (graph[id].As<Result>() == nullptr) {
      Order(graph[id], placement.on_gpu.contains(id));
    }
  }
}

void KernelSet::Order(const Value& step, bool on_gpu) {
  const Target& target = on_gpu ? *targets_.gpu : targets_.cpu;
  const auto* call = step.As<KernelCall>();
  const KernelOrder order = call != nullptr
                                ? KernelOrder{*call, Narrow(target, call->workload->dtype())}
                                : KernelOrder{Anonymous(step), target};
  std::vector<std::string>& features = features_[on_gpu ? 1 : 0];
  for (const std::string& feature :
       (call != nullptr ? order.target.isa : target.isa.Level()).Features()) {
    if (std::ranges::count(features, feature) == 0) features.push_back(feature);
  }
  const auto [number, is_new] = by_key_.try_emplace(order.Key(), orders_.size());
  if (is_new) orders_.push_back(order);
  numbers_[&step] = number->second;
}

}  // namespace tiletune::model
