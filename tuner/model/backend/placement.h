// Which steps of a model run on the GPU.
#pragma once

#include "kernels/target/target.h"
#include "tuner/model/graph/graph.h"

namespace tiletune::model {

struct Placement {
  std::set<int> on_gpu;
  // For each other step of a model that was meant for a GPU: why it is not there.
  std::map<int, std::string> reasons;
  // All the steps, in the order in which they run.
  std::vector<int> order;
  // By Control, one for each of its bodies.
  std::map<int, std::vector<Placement>> bodies;
  Overlaps overlaps;

  // Whether the step would only copy values to where they already lie.
  bool IsInPlace(const Graph& graph, int step) const;
  // In its bodies too.
  bool UsesGpu(int step) const;
};

// Empty if the GPU has a kernel for it.
std::optional<std::string> WhyNotOnGpu(const Workload& workload, const Target& gpu);

// The GPU, if there is one, gets all that it can do, but for what would only make a round trip.
Placement PlaceSteps(const Graph& graph, const std::optional<Target>& gpu);

}  // namespace tiletune::model
