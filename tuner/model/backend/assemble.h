// From an optimised graph to a program, with its constants.
#pragma once

#include "kernels/program/build.h"
#include "tuner/model/backend/placement.h"
#include "tuner/model/backend/program_writer.h"

namespace tiletune::model {

struct Targets {
  Target cpu;
  std::optional<Target> gpu;
};

// A kernel that a model needs. Of a Product, only the workloads count.
struct KernelOrder {
  std::variant<KernelCall, Map> what;
  Target target;

  // Equal for orders that one kernel meets.
  std::string Key() const;
};

struct BuiltKernel {
  Program program;
  // For a product.
  Config config;
  // Of the search that it comes from, if any.
  int64_t trials = 0;
};

// Gives one for each order, or throws JobError.
using BuildKernels = std::function<std::vector<BuiltKernel>(std::span<const KernelOrder>)>;

// Every input and output has a known shape. A tensor stays in the memory where it was made, and is
// copied once if the other processor or the caller needs it.
CompiledModel AssembleModel(const Graph& graph, const Placement& placement, const Targets& targets,
                            const BuildKernels& build);

}  // namespace tiletune::model
