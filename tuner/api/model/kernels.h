// Chooses a model's kernels from the log, and compiles them side by side.
#pragma once

#include "tuner/api/compile_batch.h"
#include "tuner/api/results.h"
#include "tuner/model/backend/assemble.h"
#include "tuner/model/backend/devices.h"

namespace tiletune::api {

struct ChosenKernel {
  // For a row tile, that of the whole workload.
  Task task;
  ConfigChoice choice;
  // Those that the choice rests on.
  int64_t trials = 0;
  // The call's, with a panel if it shares its packed weight.
  Workload workload;
};

class ModelKernels {
 public:
  // The devices and the results must outlive this. Records of the other cache mode are a second
  // choice.
  ModelKernels(const model::ModelDevices& devices, Results& results, std::string cache,
               int64_t jobs, const Context& context);

  ChosenKernel Choose(const model::KernelCall& call, bool on_gpu) const;

  // As model::BuildKernels. Each is compiled once, however often it is ordered.
  std::vector<model::BuiltKernel> Build(std::span<const model::KernelOrder> orders);

 private:
  ChosenKernel LookUp(const Workload& workload, const Device& device) const;

  void Begin(const model::KernelOrder& order, model::BuiltKernel& built);

  const model::ModelDevices& devices_;
  Results& results_;
  const std::string cache_;
  CompileBatch batch_;
  // By task, so that each is looked up, and remarked on, once.
  mutable std::map<std::string, ChosenKernel> chosen_;
  std::map<std::string, model::BuiltKernel> built_;
};

}  // namespace tiletune::api
