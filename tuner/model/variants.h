// A product whose rows are open gets a few kernels, each for a range of rows and each tuned at one
// size. They share one packed weight, whose panel is that of the lead: the one for the usual size.
#pragma once

#include "tuner/model/graph/graph.h"

namespace tiletune::model {

struct Variant {
  // Its workload is the size to tune at, and its open rows are held within its range.
  KernelCall call;
  // 1 in the runs that are within that range, and else 0.
  Size is_chosen = 1;
  // How much of the tuning it deserves, beside one for a usual size.
  double weight = 1;
};

// The lead comes first. A call whose rows are fixed is its own one variant.
std::vector<Variant> VariantsOf(const Graph& graph, const KernelCall& call);

}  // namespace tiletune::model
