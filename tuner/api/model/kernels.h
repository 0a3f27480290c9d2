// Chooses a model's kernels from the log, and compiles them side by side.
#pragma once

#include "tuner/api/compile_batch.h"
#include "tuner/api/results.h"
#include "tuner/model/backend/assemble.h"
#include "tuner/model/backend/devices.h"
#include "tuner/model/graph/decisions.h"

namespace tiletune::api {

// The option of a kernel's site that stands for its default config, where the log has another.
inline constexpr const char* kDefaultOption = "default";

struct ChosenKernel {
  // For a row tile, that of the whole workload.
  Task task;
  ConfigChoice choice;
  // Those that the choice rests on.
  int64_t trials = 0;
  // The call's, with a panel if it shares its packed weight.
  Workload workload;
  std::string site;
};

class ModelKernels {
 public:
  // The devices and the results must outlive this. Records of the other cache mode are a second
  // choice.
  ModelKernels(const model::ModelDevices& devices, Results& results, std::string cache,
               int64_t jobs, const Context& context);

  // The log's best, unless another has been found to be faster within the model.
  ChosenKernel Choose(const model::KernelCall& call, bool on_gpu,
                      model::Decisions& decisions) const;

  // As model::BuildKernels. Each is compiled once, however often it is ordered.
  std::vector<model::BuiltKernel> Build(std::span<const model::KernelOrder> orders,
                                        model::Decisions& decisions);

 private:
  struct Logged {
    ChosenKernel kernel;
    // The configs that came nearest to it.
    std::vector<Config> runners_up;
  };

  Logged FindLogged(const model::KernelCall& call, const Device& device) const;
  Logged& LookUp(const Workload& workload, const Device& device) const;

  // These give what the batch will fill in.
  const model::BuiltKernel& Begin(const model::KernelOrder& order, const model::KernelCall& call,
                                  model::Decisions& decisions);
  const model::BuiltKernel& Begin(const model::KernelOrder& order, const Map& map,
                                  model::Decisions& decisions);

  const model::ModelDevices& devices_;
  Results& results_;
  const std::string cache_;
  CompileBatch batch_;
  // By task, so that each is looked up, and remarked on, once.
  mutable std::map<std::string, Logged> logged_;
  // By an order's key.
  mutable std::map<std::string, std::vector<std::pair<std::string, ChosenKernel>>> options_;
  // By an order's key and a config.
  std::map<std::string, model::BuiltKernel> built_;
};

}  // namespace tiletune::api
