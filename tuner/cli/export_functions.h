// From workloads and the log to the compiled functions of an export.
#pragma once

#include <span>
#include <vector>

#include "tuner/cli/export_devices.h"
#include "tuner/cli/workload_list.h"
#include "tuner/export/contents.h"

namespace tiletune {

// Those whose records an export of these entries could use.
std::vector<Workload> WorkloadsToLookUp(const Arguments& arguments,
                                        std::span<const NamedWorkload> entries, const Log& log);

// Throws InputError, and JobError if --require-tuned is not met or a record is stale.
std::vector<ExportedFunction> BuildFunctions(const Arguments& arguments,
                                             std::span<const NamedWorkload> entries,
                                             const ExportDevices& devices, const Log& log);

}  // namespace tiletune
