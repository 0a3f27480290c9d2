// The way from a graph to the steps that will run.
#pragma once

#include "tuner/model/lower.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {

struct ModelWorkload {
  Workload workload;
  // How many layers have it, and how often those run, with the turns of their loops.
  int count = 0;
  double calls = 0;
  // As a KernelCall has it, unless this is the lead itself.
  std::optional<Workload> lead;
  // Whether it is for other sizes than the usual ones. A GPU has no kernels for those.
  bool is_extra = false;
  // The node of each layer that has it at the usual sizes, and how often that runs.
  std::vector<std::pair<std::string, double>> layers;
};

struct PlannedModel {
  // Rewritten and optimised, as far as its shapes are known.
  Graph graph;
  std::vector<Unsupported> unsupported;
  // As it was before the first decision, and what it was optimised with.
  Graph undecided;
  PlanOptions options;

  // The graph as other decisions than the usual make it.
  Graph With(Decisions& decisions) const;

  // Each once, in the order in which they first run.
  std::vector<ModelWorkload> Workloads() const;

  // Whether they would have left the caches by the time that they are needed again.
  bool HasColdWeights() const;
};

PlannedModel PlanModel(OnnxGraph onnx, const PlanOptions& options);

}  // namespace tiletune::model
