// Finds causal masks in the formulas of scores. The kernel has its own, by which it skips whole
// blocks of keys.
#pragma once

#include "tuner/model/graph/graph.h"

namespace tiletune::model {

class CausalMasks {
 public:
  explicit CausalMasks(Graph& graph) : graph_(graph) {}

  // Takes the mask out of the formula, if it has one that nothing can undo.
  bool Take(Term& score, const Sizes& shape);

 private:
  // Whether the formula gives `visible` for each key that a query should see, and at most `hidden`
  // for the others. It reads only constants.
  bool IsCausal(const Term& masked, const Sizes& shape, double visible, double hidden);

  Graph& graph_;
  // Layers share their masks, which are slow to look through.
  std::map<std::tuple<Digest, double, double>, bool> known_;
};

}  // namespace tiletune::model
