// The kernels that the doctor runs on a machine.
#pragma once

#include "tuner/fleet/device.h"

namespace tiletune::api {

struct Probe {
  DeviceRequest request;
  std::string workload;
  // What is fixed of the default config.
  std::string config;
};

// On all the cores of a cluster at once.
Probe PinningProbe(const DeviceFacts& facts, const std::string& selector, int cores);

// One for each level of instruction set that a cluster or a GPU claims, and one for each extension.
std::vector<Probe> IsaProbes(const DeviceFacts& facts, const std::string& selector);

// The same few products on every cluster, on all cores and on every GPU, and beside each default
// that rests on an estimate, its alternatives.
std::vector<Probe> BenchmarkProbes(const DeviceFacts& facts);

}  // namespace tiletune::api
