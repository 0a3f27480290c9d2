// The options that several commands have.
#pragma once

#include "tuner/api/export.h"
#include "tuner/cli/parser.h"

namespace tiletune::cli {

inline constexpr const char* kDeviceHelp =
    "cpu, cpu:big, cpu:mid, cpu:little, cpu:all, cpu:cores=4-7, vulkan or vulkan:N";

void AddLog(Parser& parser, std::string& db);
void AddOutput(Parser& parser, std::string& file);
void AddPackage(Parser& parser, std::string& package);
void AddConfig(Parser& parser, std::optional<std::string>& config);
void AddRequireTuned(Parser& parser, bool& require_tuned);
void AddAnyM(Parser& parser, bool& any_m);

// --agent and its credentials; what to wait for there; and a file in its place.
void AddAgents(Parser& parser, api::DeviceOptions& options);
void AddPatience(Parser& parser, api::DeviceOptions& options);
void AddSnapshot(Parser& parser, api::DeviceOptions& options);

// --device, --threads, --isa, --cache and --db. For an export, the first and the third may be
// repeated.
void AddDevice(Parser& parser, api::DeviceOptions& options, api::ExportOptions* several = nullptr);

void AddDims(Parser& parser, api::ModelOptions& options);
void AddModelOptions(Parser& parser, api::ModelOptions& options);
void AddDumpPasses(Parser& parser, api::ModelOptions& options);
void AddWorkloads(Parser& parser, api::WorkloadOptions& options, bool are_required = true);
void AddOverrides(Parser& parser, api::SpaceOptions& options);

}  // namespace tiletune::cli
