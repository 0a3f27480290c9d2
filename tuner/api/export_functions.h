// From workloads and the log to the compiled functions of an export.
#pragma once

#include <vector>

#include "tuner/api/export_devices.h"
#include "tuner/api/workload_list.h"
#include "tuner/export/contents.h"

namespace tiletune::api {

// Those whose records an export of these entries could use.
std::vector<Workload> WorkloadsToLookUp(const ExportOptions& options, const WorkloadList& list,
                                        const Log& log);

// Throws InputError, and JobError if --require-tuned is not met.
std::vector<ExportedFunction> BuildFunctions(const ExportOptions& options, const WorkloadList& list,
                                             const ExportDevices& devices, Results& results,
                                             const Context& context);

}  // namespace tiletune::api
