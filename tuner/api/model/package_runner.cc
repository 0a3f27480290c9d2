#include "tuner/api/model/package_runner.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"
#include "tuner/model/backend/at_sizes.h"

namespace tiletune::api {
namespace {

DeviceOptions WithRoomFor(const std::vector<PackagedModel>& builds, DeviceOptions options) {
  options.upload_bytes = std::ssize(builds.front().constants);
  return options;
}

}  // namespace

std::string Describe(const model::ModelDevices& devices) {
  if (devices.gpu) return devices.gpu->name;
  return fmt::format("{} ({})", devices.cpu.name, Count(devices.cpu.target.threads, "thread"));
}

DeviceOptions ForFindingMachine(DeviceOptions options) {
  if (options.request.WantsGpu()) options.request = {options.request.device};
  return options;
}

PackagedModel SizeBuilds(std::vector<PackagedModel>& builds, const Tensors& given) {
  for (PackagedModel& build : builds) {
    if (given.empty()) build = model::WithUsualState(std::move(build));
  }
  return model::ForInputs(builds.front(), given);
}

PackageRunner::PackageRunner(const DeviceOptions& options, std::vector<PackagedModel> builds,
                             const Tensors& inputs, const Context& context)
    : context_(context),
      rest_(options.rest),
      machine_(ReachOneDevice(WithRoomFor(builds, ForFindingMachine(options)), context)),
      build_(ChooseBuild(options.request, std::move(builds))),
      devices_(ChooseDevices(options.request)),
      bench_(agent(), devices_, build_, inputs) {}

model::ModelBench& PackageRunner::AwaitTurn() {
  agent().AwaitTurn(devices_.main(), rest_,
                    [this](const std::string& why) { context_.observer.OnWaiting("", why); });
  context_.observer.OnIdle("");
  if (devices_.gpu)
    context_.Note("the GPU's driver compiles the shaders first, which may take a while");
  return bench_;
}

model::ModelBench& PackageRunner::AwaitUse() {
  if (agent().is_shared() && !build_.model.states.empty()) return AwaitTurn();
  agent().GoWithoutLease([this](const std::string& why) { context_.observer.OnWaiting("", why); });
  return bench_;
}

PackagedModel PackageRunner::ChooseBuild(const DeviceRequest& request,
                                         std::vector<PackagedModel> builds) {
  const auto uses_gpu = [](const PackagedModel& build) { return IsMixed(build.program); };
  if (request.device.empty() && std::ranges::any_of(builds, uses_gpu)) agent().AskForGpus();
  return model::ChooseBuild(std::move(builds), agent().facts(), request);
}

model::ModelDevices PackageRunner::ChooseDevices(DeviceRequest request) {
  if (IsMixed(build_.program) && request.device.empty()) request.device = "vulkan";
  if (!request.threads && build_.model.threads > 1) request.threads = build_.model.threads;
  return model::SelectDevices(agent().facts(), request);
}

}  // namespace tiletune::api
