// From a machine's facts to what a model needs to know of it.
#pragma once

#include "proto/model_package.h"
#include "tuner/fleet/device.h"

namespace tiletune::model {

// What a model runs on. The CPU takes whatever the GPU does not.
struct ModelDevices {
  Device cpu;
  std::optional<Device> gpu;

  const Device& main() const { return gpu ? *gpu : cpu; }
};

// The request's --threads, and an --isa that is a CPU's, go to the CPU. Throws InputError.
ModelDevices SelectDevices(const DeviceFacts& facts, const DeviceRequest& request);

// The best of the builds, as the runtime would choose there, were it asked for that device.
PackagedModel ChooseBuild(std::vector<PackagedModel> builds, const DeviceFacts& facts,
                          const DeviceRequest& request);

}  // namespace tiletune::model
