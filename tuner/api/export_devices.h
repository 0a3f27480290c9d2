// Which devices an export is for, and which system.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "tuner/api/export.h"
#include "tuner/api/options.h"
#include "tuner/api/results.h"
#include "tuner/export/abi.h"
#include "tuner/log/log.h"

namespace tiletune::api {

struct ExportDevices {
  std::vector<Device> devices;
  // Where the command leaves the extensions open, these settle them.
  std::vector<LoggedBest> winners;
  // Empty for a GPU.
  std::optional<Abi> abi;

  bool are_several() const { return devices.size() > 1; }
};

// One for each variant of a function, in the order in which they are preferred.
struct VariantDevices {
  std::vector<Device> devices;
  // Whether the last was added so that the library runs anywhere.
  bool ends_in_baseline = false;
  // Of those that get another's kernels.
  std::vector<std::string> notes;
};

// Devices whose extensions differ may still be alike to a type that has no use for those.
VariantDevices ChooseVariants(const ExportDevices& asked, const DType& dtype);

// Each --device with each --isa and each --snapshot. Throws InputError, as all that follow do.
std::vector<DeviceOptions> ListDeviceOptions(const DeviceOptions& options,
                                             const SeveralDevices& several);

// For a system of which no device is at hand.
Device GenericDevice(const Abi& abi, const DeviceRequest& request);

// The machine that is named, else the one that these workloads were tuned on, else this one, else
// any of the ABI, which may be empty. Adds the winners that are to settle its extensions.
Device ChooseDevice(const DeviceOptions& options, std::string_view abi,
                    std::span<const Workload> workloads, const Log& log, const Context& context,
                    std::vector<LoggedBest>* winners = nullptr);

// All of those, and their system.
ExportDevices ChooseExportDevices(const ExportOptions& options, std::span<const Workload> workloads,
                                  const Log& log, const Context& context);

}  // namespace tiletune::api
