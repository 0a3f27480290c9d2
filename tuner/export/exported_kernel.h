#pragma once

#include <optional>
#include <string>
#include <vector>

#include "proto/program.h"
#include "tuner/log/records.h"

namespace tiletune {

struct ExportedKernel {
  // A C identifier.
  std::string symbol;
  Task task;
  std::string config;
  // "given", "log" or "default".
  std::string config_source;
  Program program;
  // Its measurement, if the config came from the log.
  std::optional<Record> record;
};

}  // namespace tiletune
