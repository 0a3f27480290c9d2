#include "tuner/model/passes/passes.h"

namespace tiletune::model {

void Optimise(Flow& flow, const PlanOptions& options) {
  ChooseLayouts(flow);
  if (options.math == Math::kFast) UseWinograd(flow, options.most_workspace_bytes);
  FuseChains(flow);
  FuseEpilogues(flow);
  FuseTheRest(flow);
  GiveOutputsSteps(flow);
}

void GiveOutputsSteps(Flow& flow) {
  std::set<int> taken;
  for (NamedValue& output : flow.outputs) {
    const Value& value = flow[output.value];
    const auto* map = value.As<Map>();
    const int source = map != nullptr ? AliasOf(flow, *map).value_or(output.value) : output.value;
    const bool is_free = !flow[source].is_constant && flow[source].As<Given>() == nullptr &&
                         taken.insert(source).second;
    output.value = is_free ? source
                           : flow.Add(Map{output.shape, ReadInOrder(flow, source, output.shape)},
                                      value.origin);
  }
}

Term Inline(const Term& term, int value, const Map& map) {
  return Rewrite(term, [&](const Term& part) {
    const auto* read = part.As<Read>();
    if (read == nullptr || read->tensor != value) return part;
    return ElementAt(map,
                     read->shape == map.shape ? part.args() : IndicesOf(map.shape, OffsetOf(part)));
  });
}

}  // namespace tiletune::model
