#include "tuner/model/backend/kernel_set.h"

#include <algorithm>

#include "kernels/map/encode.h"

namespace tiletune::model {
namespace {

// With its tensors numbered from 0, so that like layers share a kernel.
Map Anonymous(const Value& value, Map map) {
  const std::vector<int> reads = value.Reads();
  const auto number_of = [&](int read) {
    return static_cast<int>(std::ranges::find(reads, read) - reads.begin());
  };
  map.term = RenumberReads(map.term, number_of);
  return map;
}

}  // namespace

std::string KernelOrder::Key() const {
  const auto* call = std::get_if<KernelCall>(&what);
  if (call == nullptr) return target.isa.name + Hash(EncodeMap(std::get<Map>(what)));
  return target.isa.name + Spell(call->workload) + Spell(call->whole.value_or(Workload())) +
         Spell(call->lead.value_or(Workload())) + EncodeMap({call->open_sizes, 0}) +
         (call->prologue ? EncodeMap(*call->prologue) : "");
}

std::vector<int> StepsToWrite(const Graph& graph, const Placement& placement) {
  std::vector<int> steps = placement.order;
  for (const NamedValue& output : graph.outputs) {
    const Value& value = graph[output.value];
    if (value.is_constant && value.size() != 0 && placement.on_gpu.empty())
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
    } else if (graph[id].As<Result>() == nullptr && graph[id].As<Measure>() == nullptr &&
               !placement.IsInPlace(graph, id)) {
      Order(graph, graph[id], placement.on_gpu.contains(id));
    }
  }
}

void KernelSet::Order(const Graph& graph, const Value& step, bool on_gpu) {
  const Target& target = on_gpu ? *targets_.gpu : targets_.cpu;
  if (const auto* call = step.As<KernelCall>()) {
    for (const Variant& variant : VariantsOn(on_gpu, graph, *call))
      Order(step, {variant.call, Narrow(target, call->workload->dtype())}, variant.is_chosen);
  } else {
    Order(step, {Anonymous(step, MapOf(graph, step).value()), target}, 1);
  }
}

void KernelSet::Order(const Value& step, const KernelOrder& order, const Size& is_chosen) {
  const Isa& isa = order.target.isa;
  std::vector<std::string>& features = features_[order.target.gpu ? 1 : 0];
  for (const std::string& feature :
       (step.As<KernelCall>() != nullptr ? isa : isa.Level()).Features()) {
    if (std::ranges::count(features, feature) == 0) features.push_back(feature);
  }
  const auto [number, is_new] = by_key_.try_emplace(order.Key(), orders_.size());
  if (is_new) orders_.push_back(order);
  std::vector<std::pair<size_t, Size>>& numbers = numbers_[&step];
  if (std::ranges::count(numbers, std::pair(number->second, is_chosen)) == 0)
    numbers.emplace_back(number->second, is_chosen);
}

std::vector<KernelSet::Choice> KernelSet::KernelsOf(const Value& step) const {
  std::vector<Choice> choices;
  for (const auto& [number, is_chosen] : numbers_.at(&step))
    choices.push_back({orders_[number], built_[number], is_chosen});
  return choices;
}

std::vector<Variant> VariantsOn(bool on_gpu, const Graph& graph, const KernelCall& call) {
  return on_gpu ? std::vector<Variant>{{call}} : VariantsOf(graph, call);
}

}  // namespace tiletune::model
