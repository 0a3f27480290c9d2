#include "tuner/model/passes/passes.h"

namespace tiletune::model {

void Optimise(Flow& flow, bool is_strict) {
  ChooseLayouts(flow);
  if (!is_strict) UseWinograd(flow);
  FuseChains(flow);
  FuseEpilogues(flow);
  FuseTheRest(flow);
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
