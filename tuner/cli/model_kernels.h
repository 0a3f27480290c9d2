// Chooses a model's kernels from the log, and compiles them side by side.
#pragma once

#include "tuner/cli/lookup.h"
#include "tuner/measure/compile_pool.h"
#include "tuner/model/backend/assemble.h"
#include "tuner/model/backend/devices.h"

namespace tiletune {

struct ChosenKernel {
  // For a row tile, that of the whole workload.
  Task task;
  ConfigChoice choice;
  // Those that the choice rests on.
  int64_t trials = 0;
};

class ModelKernels {
 public:
  // The devices and the log must outlive this. Records of the other cache mode are a second choice.
  ModelKernels(const model::ModelDevices& devices, const Log& log, std::string cache, int jobs);

  ChosenKernel Choose(const model::KernelCall& call, bool on_gpu) const;

  // As model::BuildKernels. Each is compiled once, however often it is ordered.
  std::vector<model::BuiltKernel> Build(std::span<const model::KernelOrder> orders);

 private:
  ChosenKernel LookUp(const Workload& workload, const Device& device) const;

  // With all but its program, which goes to `deliver`.
  model::BuiltKernel Begin(const model::KernelOrder& order, const Compiler::Deliver& deliver);
  Program Accept(const model::KernelOrder& order, OrFailure<Program> result) const;

  const model::ModelDevices& devices_;
  const Log& log_;
  const std::string cache_;
  CompilePool pool_;
  // By task, so that each is looked up, and remarked on, once.
  mutable std::map<std::string, ChosenKernel> chosen_;
  std::map<std::string, model::BuiltKernel> built_;
};

}  // namespace tiletune
