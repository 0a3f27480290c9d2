// The agent that the options name, with the best build of a model that it can run.
#pragma once

#include "tuner/api/machines.h"
#include "tuner/api/model/model_bench.h"

namespace tiletune::api {

inline constexpr double kUsualTimingSeconds = 0.5;

// "pi/cpu (4 threads)", or "pi/vulkan".
std::string Describe(const model::ModelDevices& devices);

// --device, as it is for finding a machine. Threads and a CPU's --isa do not go with a GPU there.
DeviceOptions ForFindingMachine(DeviceOptions options);

// What the inputs come to for any of these builds. If none is given, the builds get a state of the
// usual size. Throws InputError.
PackagedModel SizeBuilds(std::vector<PackagedModel>& builds, const Tensors& given);

// Everything here throws InputError or JobError.
class PackageRunner {
 public:
  PackageRunner(const DeviceOptions& options, std::vector<PackagedModel> builds,
                const Tensors& inputs, const Context& context);
  PackageRunner(const PackageRunner&) = delete;

  const PackagedModel& build() const { return build_; }
  const model::ModelDevices& devices() const { return devices_; }

  // Returns once the device is ours, and fit to be timed.
  model::ModelBench& AwaitTurn();
  // For runs that are not timed. It takes the lease only where another client's work could make
  // the agent drop the model's state.
  model::ModelBench& AwaitUse();
  bool MayLoseModel() { return agent().is_shared() && build_.model.states.empty(); }

 private:
  Agent& agent() { return machine_.members.front().agent.value(); }
  PackagedModel ChooseBuild(const DeviceRequest& request, std::vector<PackagedModel> builds);
  model::ModelDevices ChooseDevices(DeviceRequest request);

  const Context& context_;
  const RestRules rest_;
  LikeDevices machine_;
  const PackagedModel build_;
  const model::ModelDevices devices_;

  model::ModelBench bench_;
};

}  // namespace tiletune::api
