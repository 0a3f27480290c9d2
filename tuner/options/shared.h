// The options that several jobs have.
#pragma once

#include "tuner/api/export.h"
#include "tuner/options/option_list.h"

namespace tiletune::opt {

inline constexpr const char* kDeviceHelp =
    "cpu, cpu:big, cpu:mid, cpu:little, cpu:all, cpu:cores=4-7, vulkan or vulkan:N";

OptionList LogOption(std::string& db);
OptionList OutputOption(std::string& file);
OptionList SnapshotOption(api::DeviceOptions& options);
OptionList SnapshotsOption(api::SeveralDevices& several);
OptionList RequireTunedOption(bool& require_tuned);
OptionList DimOption(api::ModelOptions& options);

OptionList AgentGroup(api::DeviceOptions& options);
OptionList WaitingGroup(api::DeviceOptions& options);
OptionList ModelGroup(api::ModelOptions& options);
// With `several`, --device and --isa may be repeated.
OptionList DeviceGroup(api::DeviceOptions& options, api::SeveralDevices* several = nullptr);

}  // namespace tiletune::opt
