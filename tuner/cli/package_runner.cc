#include "tuner/cli/package_runner.h"

#include <fmt/core.h>

#include <algorithm>

#include "common/text.h"
#include "tuner/cli/output.h"

namespace tiletune {

std::string Describe(const model::ModelDevices& devices) {
  if (devices.gpu) return devices.gpu->name;
  return fmt::format("{} ({})", devices.cpu.name, Count(devices.cpu.target.threads, "thread"));
}

BuildKind KindAskedFor(const DeviceRequest& request) {
  if (request.device.empty()) return BuildKind::kAny;
  return request.WantsGpu() ? BuildKind::kGpu : BuildKind::kCpu;
}

Arguments ForFindingMachine(Arguments a) {
  if (a.request.WantsGpu()) a.request = {a.request.device};
  return a;
}

PackageRunner::PackageRunner(const Arguments& a, std::vector<PackagedModel> builds,
                             const Tensors& inputs)
    : rest_(a.rest),
      machine_(ReachOneDevice(ForFindingMachine(a))),
      build_(ChooseBuild(a.request, std::move(builds))),
      devices_(ChooseDevices(a.request)),
      bench_(agent(), devices_, build_, inputs) {}

model::ModelBench& PackageRunner::AwaitTurn() {
  agent().AwaitTurn(devices_.main(), rest_,
                    [this](const std::string& why) { line_.SetStatus(why); });
  line_.Clear();
  if (devices_.gpu) Note("the GPU's driver compiles the shaders first, which may take a while");
  return bench_;
}

PackagedModel PackageRunner::ChooseBuild(const DeviceRequest& request,
                                         std::vector<PackagedModel> builds) {
  const auto uses_gpu = [](const PackagedModel& build) { return IsMixed(build.program); };
  if (request.device.empty() && std::ranges::any_of(builds, uses_gpu)) agent().AskForGpus();
  return RankBuilds(std::move(builds), model::HostOf(agent().facts(), request),
                    KindAskedFor(request))
      .front();
}

model::ModelDevices PackageRunner::ChooseDevices(DeviceRequest request) {
  if (IsMixed(build_.program) && request.device.empty()) request.device = "vulkan";
  if (!request.threads && build_.model.threads > 1) request.threads = build_.model.threads;
  return model::SelectDevices(agent().facts(), request);
}

}  // namespace tiletune
