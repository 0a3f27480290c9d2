#include "tuner/model/backend/devices.h"

#include "common/error.h"
#include "proto/builds.h"
#include "tuner/fleet/cpu_files.h"
#include "tuner/fleet/processor.h"

namespace tiletune::model {
namespace {

// Answers the ranking's questions from a machine's facts.
struct FarMachine : TtMachine {
  std::set<std::string> features;
  std::vector<uint32_t> core_ids;
  std::optional<Device> gpu;
  std::vector<std::string> gpu_features;
  std::string no_gpu_reason;

  static bool Has(const TtMachine* machine, const TtFeature* feature) {
    return static_cast<const FarMachine*>(machine)->features.contains(feature->name);
  }

  static bool AnyCore(const TtMachine* machine, const uintptr_t* ids, bool is_listed) {
    std::set<uintptr_t> listed;
    while (*ids != 0) listed.insert(*ids++);
    return std::ranges::any_of(static_cast<const FarMachine*>(machine)->core_ids,
                               [&](uint32_t id) { return listed.contains(id) == is_listed; });
  }

  static bool FindGpu(const TtMachine* machine, TtGpuAbilities* abilities) {
    const auto& self = *static_cast<const FarMachine*>(machine);
    if (!self.gpu) return TtFail(kTtBadInput, "%s", self.no_gpu_reason.c_str());
    const GpuLimits& limits = *self.gpu->target.gpu;
    *abilities = {.name = self.gpu->gpu->name.c_str(),
                  .is_software = limits.kind == GpuKind::kSoftware,
                  .threads = static_cast<uint64_t>(limits.threads),
                  .shared_bytes = static_cast<uint64_t>(limits.shared_bytes),
                  .buffers = static_cast<uint64_t>(limits.buffers),
                  .buffer_bytes = static_cast<uint64_t>(limits.buffer_bytes),
                  .alignment = kGpuAlignment};
    std::ranges::transform(self.gpu_features, abilities->features, &std::string::c_str);
    return true;
  }
};

}  // namespace

ModelDevices SelectDevices(const DeviceFacts& facts, const DeviceRequest& request) {
  if (!request.WantsGpu()) return {SelectDevice(facts, request)};
  const bool is_gpu_isa = !request.isa.empty() && FindIsa(request.isa).arch == kGpuArch;
  return {SelectDevice(facts, {"cpu", request.threads, is_gpu_isa ? "" : request.isa}),
          SelectDevice(facts, {request.device, std::nullopt, is_gpu_isa ? request.isa : ""})};
}

PackagedModel ChooseBuild(std::vector<PackagedModel> builds, const DeviceFacts& facts,
                          const DeviceRequest& request) {
  const Processor processor = DescribeProcessor(facts);
  FarMachine machine{
      {facts.arch.c_str(), 0, FarMachine::Has, FarMachine::AnyCore, FarMachine::FindGpu},
      processor.features};
  for (const Cluster& cluster : processor.clusters) {
    machine.cores += static_cast<int>(cluster.cpus.size());
    std::ranges::copy(CoreIds(cluster.core), std::back_inserter(machine.core_ids));
  }
  machine.cores = request.threads.value_or(machine.cores);
  const bool wants_cpu = !request.device.empty() && !request.WantsGpu();
  if (wants_cpu) machine.core_ids = CoreIdsOf(SelectDevice(facts, {request.device}));
  try {
    machine.gpu = SelectDevice(facts, {request.WantsGpu() ? request.device : "vulkan"});
    machine.gpu_features = machine.gpu->target.isa.Features();
  } catch (const InputError& error) {
    machine.no_gpu_reason = error.what();
  }
  const TtBuildKind kind = wants_cpu ? kTtCpuBuild : request.WantsGpu() ? kTtGpuBuild : kTtAnyBuild;
  return RankBuilds(std::move(builds), machine, kind).front();
}

}  // namespace tiletune::model
