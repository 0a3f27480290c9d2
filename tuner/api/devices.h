#pragma once

#include "tuner/api/context.h"
#include "tuner/api/json.h"
#include "tuner/api/options.h"

namespace tiletune::api {

struct DevicesOptions : DeviceOptions {
  // A file for the facts of a single machine.
  std::string save_snapshot;
};

// The CPU clusters and GPUs of the snapshot, or of every agent.
Json ListDevices(const DevicesOptions& options, const Context& context);

}  // namespace tiletune::api
