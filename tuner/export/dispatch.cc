#include "tuner/export/dispatch.h"

#include <algorithm>

#include "common/arm_cores.h"
#include "tuner/fleet/processor.h"

namespace tiletune {

Arrangement ArrangeVariants(std::vector<Device> devices) {
  std::ranges::stable_sort(devices, std::greater(), [](const Device& device) {
    const Cluster cluster = FastestCluster(device);
    return std::tuple(device.target.isa.Rank(), !IsInOrderCore(cluster.core), cluster.max_khz);
  });
  Arrangement arranged;
  for (const Device& device : devices) {
    const std::vector<uint32_t> ids = CoreIdsOf(device);
    const auto rival = std::ranges::find_if(arranged.devices, [&](const Device& earlier) {
      return earlier.target.isa.name == device.target.isa.name &&
             (ids.empty() || ids == CoreIdsOf(earlier));
    });
    if (rival == arranged.devices.end()) {
      arranged.devices.push_back(device);
    } else {
      arranged.hidden.emplace_back(device, *rival);
    }
  }
  return arranged;
}

}  // namespace tiletune
