// The kernels that a model's steps need, each built once.
#pragma once

#include "proto/program.h"
#include "tuner/model/backend/placement.h"
#include "tuner/model/variants.h"

namespace tiletune::model {

struct Targets {
  Target cpu;
  std::optional<Target> gpu;
};

// A kernel that a model needs. Of a KernelCall, the operands do not count.
struct KernelOrder {
  std::variant<KernelCall, Map> what;
  Target target;

  // Equal for orders that one kernel meets.
  std::string Key() const;
};

struct BuiltKernel {
  Program program;
  // For a product. The workload has the panel that the kernel was given, if it was.
  Config config;
  Workload workload;
  // Of the search that it comes from, if any.
  int64_t trials = 0;
  // Of the decision that chose it.
  std::string site;
};

// Gives one for each order, or throws JobError.
using BuildKernels = std::function<std::vector<BuiltKernel>(std::span<const KernelOrder>)>;

// The steps in the order in which they run. A constant output is one too if there is no GPU to
// copy it from.
std::vector<int> StepsToWrite(const Graph& graph, const Placement& placement);

// The calls that a step comes to there. A GPU has one kernel for all sizes.
std::vector<Variant> VariantsOn(bool on_gpu, const Graph& graph, const KernelCall& call);

class KernelSet {
 public:
  // For the steps of the graph and of its bodies, which must outlive this.
  KernelSet(const Graph& graph, const Placement& placement, Targets targets,
            const BuildKernels& build);

  struct Choice {
    // A map's tensors are numbered from 0, in the order of the step's Reads().
    const KernelOrder& order;
    const BuiltKernel& kernel;
    // As a Variant has it.
    Size is_chosen;
  };

  // One, or else those among which a run's sizes choose.
  std::vector<Choice> KernelsOf(const Value& step) const;
  const std::vector<std::string>& features(bool of_gpu) const { return features_[of_gpu ? 1 : 0]; }

 private:
  void Order(const Graph& graph, const Placement& placement);
  void Order(const Graph& graph, const Value& step, bool on_gpu);
  void Order(const Value& step, const KernelOrder& order, const Size& is_chosen);

  const Targets targets_;
  std::vector<KernelOrder> orders_;
  std::vector<BuiltKernel> built_;
  // Into those two.
  std::map<std::string, size_t> by_key_;
  std::map<const Value*, std::vector<std::pair<size_t, Size>>> numbers_;
  std::array<std::vector<std::string>, 2> features_;
};

}  // namespace tiletune::model
