// From a machine's facts to what a model needs to know of it.
#pragma once

#include "proto/builds.h"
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

// As the runtime would see the machine, were it asked for that device.
Host HostOf(const DeviceFacts& facts, const DeviceRequest& request);

}  // namespace tiletune::model
