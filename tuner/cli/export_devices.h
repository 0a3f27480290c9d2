// Which devices an export is for, and which system.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tuner/cli/arguments.h"
#include "tuner/export/abi.h"
#include "tuner/log/log.h"

namespace tiletune {

struct ExportDevices {
  // One for each variant, in the order in which they are preferred.
  std::vector<Device> devices;
  // Whether the last was added so that the library runs anywhere.
  bool ends_in_baseline = false;
  // Empty for a GPU.
  std::optional<Abi> abi;
  // Whether several were asked for.
  bool are_several = false;
};

// Each --device with each --isa and each --snapshot. What they leave open is settled by where the
// workloads were tuned. Throws InputError.
ExportDevices ChooseExportDevices(const Arguments& arguments, std::span<const Workload> workloads,
                                  const Log& log);

}  // namespace tiletune
