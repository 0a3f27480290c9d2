// Checks all that tuning needs of one machine, each thing by running something there.
#pragma once

#include "tuner/api/context.h"
#include "tuner/api/json.h"
#include "tuner/api/options.h"

namespace tiletune::api {

struct DoctorOptions : DeviceOptions {
  bool benchmark = false;
  std::string output = "tiletune-doctor.json";
};

// Writes the report, which names no serial, address or key, and returns it with whatever was left
// out for that reason. A check that fails is a row of its "checks", and throws nothing.
Json Doctor(const DoctorOptions& options, const Context& context);

}  // namespace tiletune::api
