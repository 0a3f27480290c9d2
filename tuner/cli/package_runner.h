// The agent that the options name, with the best build of a model that it can run.
#pragma once

#include "tuner/cli/machines.h"
#include "tuner/model/model_bench.h"

namespace tiletune {

inline constexpr double kUsualTimingSeconds = 0.5;

// "pi/cpu (4 threads)", or "pi/vulkan".
std::string Describe(const model::ModelDevices& devices);

// The kind of build that --device asks for.
BuildKind KindAskedFor(const DeviceRequest& request);

// --device, as it is for finding a machine. Threads and a CPU's --isa do not go with a GPU there.
Arguments ForFindingMachine(Arguments arguments);

// Everything here throws InputError or JobError.
class PackageRunner {
 public:
  PackageRunner(const Arguments& arguments, std::vector<PackagedModel> builds,
                const Tensors& inputs);
  PackageRunner(const PackageRunner&) = delete;

  const PackagedModel& build() const { return build_; }
  const model::ModelDevices& devices() const { return devices_; }

  // Returns once the device is ours, and fit to be timed.
  model::ModelBench& AwaitTurn();

 private:
  Agent& agent() { return machine_.members.front().agent.value(); }
  PackagedModel ChooseBuild(const DeviceRequest& request, std::vector<PackagedModel> builds);
  model::ModelDevices ChooseDevices(DeviceRequest request);

  const RestRules rest_;
  LikeDevices machine_;
  const PackagedModel build_;
  const model::ModelDevices devices_;
  ProgressLine line_{""};
  model::ModelBench bench_;
};

}  // namespace tiletune
