#include "tuner/model/backend/devices.h"

#include "tuner/fleet/processor.h"

namespace tiletune::model {
namespace {

GpuAbilities AbilitiesOf(const Device& device) {
  const GpuLimits& limits = *device.target.gpu;
  return {.name = device.gpu->name,
          .is_software = limits.kind == GpuKind::kSoftware,
          .features = device.target.isa.Features(),
          .threads = static_cast<uint64_t>(limits.threads),
          .shared_bytes = static_cast<uint64_t>(limits.shared_bytes),
          .buffers = static_cast<uint64_t>(limits.buffers),
          .buffer_bytes = static_cast<uint64_t>(limits.buffer_bytes)};
}

}  // namespace

ModelDevices SelectDevices(const DeviceFacts& facts, const DeviceRequest& request) {
  if (!request.WantsGpu()) return {SelectDevice(facts, request)};
  const bool is_gpu_isa = !request.isa.empty() && FindIsa(request.isa).arch == kGpuArch;
  return {SelectDevice(facts, {"cpu", request.threads, is_gpu_isa ? "" : request.isa}),
          SelectDevice(facts, {request.device, std::nullopt, is_gpu_isa ? request.isa : ""})};
}

Host HostOf(const DeviceFacts& facts, const DeviceRequest& request) {
  const Processor processor = DescribeProcessor(facts);
  Host host{.arch = facts.arch,
            .has = [processor](const std::string& f) { return processor.features.contains(f); },
            .cores = 0,
            .gpu =
                [facts, name = request.WantsGpu() ? request.device : "vulkan"] {
                  return AbilitiesOf(SelectDevice(facts, {name}));
                }};
  for (const Cluster& cluster : processor.clusters) host.cores += cluster.cpus.size();
  if (request.threads) host.cores = *request.threads;
  return host;
}

}  // namespace tiletune::model
