// The order of a function's variants, among which glue/function.c chooses at the first call.
#pragma once

#include <vector>

#include "tuner/fleet/device.h"

namespace tiletune {

struct Arrangement {
  // The best instruction set first, and for each the fastest core first.
  std::vector<Device> devices;
  // Those that would never be chosen, each with the one that would be.
  std::vector<std::pair<Device, Device>> hidden;
};

// The devices are CPUs of one architecture.
Arrangement ArrangeVariants(std::vector<Device> devices);

}  // namespace tiletune
