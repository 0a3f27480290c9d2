#include "tuner/api/export_devices.h"

#include <map>
#include <ranges>
#include <set>

#include "common/error.h"
#include "common/files.h"
#include "common/text.h"
#include "tuner/api/machines.h"
#include "tuner/export/dispatch.h"

namespace tiletune::api {
namespace {

// Where the command leaves them open, one thread and the best instruction set come first, as they
// do for `tune`. Anything else that differs is for the user to settle.
Device OnlyDevice(std::vector<Device> devices) {
  const auto describe = [&](const Device& d) {
    const bool is_ambiguous = std::ranges::any_of(devices, [&](const Device& other) {
      return other.name == d.name && other.fingerprint != d.fingerprint;
    });
    const std::string name = ShellQuote(is_ambiguous ? d.FullName() : d.name);
    if (d.gpu) return "--device " + name;
    return fmt::format("--device {} --threads {}", name, d.target.threads);
  };
  const auto is_outranked = [&](const Device& d) {
    return std::ranges::any_of(devices, [&](const Device& other) {
      if (other.fingerprint != d.fingerprint) return false;
      return other.target.threads == d.target.threads
                 ? other.target.isa.Level().Rank() > d.target.isa.Level().Rank()
                 : other.target.threads == 1;
    });
  };
  std::map<std::string, const Device*> distinct;
  for (const Device& d : devices) {
    if (!is_outranked(d))
      distinct.emplace(fmt::format("{} {}", d.fingerprint, d.target.threads), &d);
  }
  if (distinct.size() == 1) return *distinct.begin()->second;
  std::vector<std::string> choices;
  for (const auto& [key, device] : distinct) choices.push_back(describe(*device));
  throw InputError("the log has results for several devices; add {}, or several --device",
                   Join(choices, " or "));
}

// With the best extensions that the type was tuned for at the device's level, or else all of them.
Target TargetFor(const Device& device, const DType& dtype, std::span<const LoggedBest> winners) {
  Target target = device.target;
  int best_rank = -1;
  for (const auto& [record, own] : winners) {
    const Isa& isa = own->target.isa;
    if (record.fingerprint != device.fingerprint || record.threads != target.threads ||
        isa.Level().name != target.isa.Level().name || isa.Rank() <= best_rank ||
        DTypeOf(record) != dtype) {
      continue;
    }
    target.isa = isa;
    best_rank = isa.Rank();
  }
  return Narrow(target, dtype);
}

// Most likely a slip in a label that was meant to be the log's.
Device FindOrListLabels(const DeviceOptions& options, const Log& log, const Context& context) try {
  return FindDevice(options, log, context);
} catch (const InputError& error) {
  std::set<std::string> names;
  for (const LoggedDevice& logged : log.Devices(std::nullopt)) names.insert(logged.name);
  if (names.empty()) throw;
  throw InputError("{}; the log has {}", error.what(),
                   Join(std::vector(names.begin(), names.end()), ", "));
}

std::vector<std::string> OrElse(std::vector<std::string> values, const std::string& single) {
  if (values.empty()) values.push_back(single);
  return values;
}

// Of several snapshots, a label picks its own.
std::vector<std::pair<std::string, std::string>> PairUp(const DeviceOptions& options,
                                                        const SeveralDevices& several) {
  std::vector<std::pair<std::string, std::string>> pairs;
  for (const std::string& snapshot : OrElse(several.snapshots, options.snapshot)) {
    std::vector<std::string> devices = OrElse(several.devices, options.request.device);
    if (several.snapshots.size() > 1) {
      const DeviceFacts facts = ParseSnapshot(ReadFile(snapshot), snapshot);
      std::erase_if(devices, [&](const std::string& device) { return !IsMeant(facts, {device}); });
      if (devices.empty())
        throw InputError("no --device has the label of '{}', which is {}; add one, or leave it out",
                         snapshot, LabelOf(facts));
    }
    for (const std::string& device : devices) pairs.emplace_back(snapshot, device);
  }
  for (const std::string& device : several.devices) {
    if (std::ranges::count(pairs | std::views::values, device) == 0)
      throw InputError("no --snapshot is of '{}'; add one, or leave it out", device);
  }
  return pairs;
}

Abi ChooseAbi(const ExportOptions& options, std::span<const Device> devices,
              const Context& context) {
  const Device& first = devices.front();
  const Abi& abi = options.abi.empty() ? AbiOf(first.facts) : FindAbi(options.abi);
  for (const Device& device : devices) {
    const std::string_view arch = device.target.isa.arch;
    if (arch == abi.arch) continue;
    if (options.abi.empty()) {
      throw InputError("{} is {} and {} is {}; export a library for each architecture", first.name,
                       abi.arch, device.name, arch);
    }
    throw InputError("--abi {} is for {}, but {} is {}; name a device of that architecture",
                     abi.name, abi.arch, device.name, arch);
  }
  if (!options.abi.empty()) return abi;
  for (const Device& device : devices) {
    const bool differs = AbiOf(device.facts).name != abi.name;
    if (!differs && !device.facts.system.empty()) continue;
    context.Note(fmt::format("assuming that the system is {}, {}; use --abi to name another",
                             abi.name,
                             differs ? "which is not that of " + device.name
                                     : "as none is on record for " + device.name));
    break;
  }
  return abi;
}

}  // namespace

Device GenericDevice(const Abi& abi, const DeviceRequest& request) {
  const DeviceFacts facts{.label = "generic",
                          .arch = std::string(abi.arch),
                          .files = {{"/sys/devices/system/cpu/present",
                                     fmt::format("0-{}", request.threads.value_or(1) - 1)}}};
  Device device = SelectDevice(facts, request);
  device.target.isa = request.isa.empty() ? UsualIsa(abi) : FindIsa(request.isa, abi.arch);
  return device;
}

Device ChooseDevice(const DeviceOptions& options, std::string_view abi,
                    std::span<const Workload> workloads, const Log& log, const Context& context,
                    std::vector<LoggedBest>* winners) {
  if (NamesAMachine(options)) return FindDevice(options, log, context);
  const auto suits = [&](const Device& device) {
    return abi.empty() || device.target.isa.arch == FindAbi(abi).arch;
  };
  std::vector<Device> tuned;
  BestFinder finder(options, log);
  std::set<const Device*> seen;
  for (const Workload& workload : workloads) {
    for (const LoggedBest& best : finder.Find(workload)) {
      if (!suits(*best.device)) continue;
      if (winners != nullptr && options.request.isa.empty()) winners->push_back(best);
      if (seen.insert(best.device.get()).second) tuned.push_back(*best.device);
    }
  }
  if (!tuned.empty()) {
    Device device = OnlyDevice(std::move(tuned));
    const Isa most =
        SelectDevice(device.facts, {device.name, device.target.threads, options.request.isa})
            .target.isa;
    if (most.Level().name == device.target.isa.Level().name) device.target.isa = most;
    return device;
  }
  const bool is_anonymous =
      ParseDeviceName(options.request.device).label.empty() && !options.request.WantsGpu();
  if (is_anonymous && !abi.empty() && FindAbi(abi).arch != kOwnArch)
    return GenericDevice(FindAbi(abi), options.request);
  return FindOrListLabels(options, log, context);
}

std::vector<DeviceOptions> ListDeviceOptions(const DeviceOptions& options,
                                             const SeveralDevices& several) {
  std::vector<DeviceOptions> list;
  for (const auto& [snapshot, device] : PairUp(options, several)) {
    for (const std::string& isa : OrElse(several.isas, options.request.isa)) {
      DeviceOptions& one = list.emplace_back(options);
      one.snapshot = snapshot;
      one.request = {device, options.request.threads, isa};
    }
  }
  return list;
}

ExportDevices ChooseExportDevices(const ExportOptions& options, std::span<const Workload> workloads,
                                  const Log& log, const Context& context) {
  std::vector<Device> devices;
  std::vector<LoggedBest> winners;
  for (const DeviceOptions& one : ListDeviceOptions(options, options)) {
    if (one.agents.empty() || !one.snapshot.empty()) {
      devices.push_back(ChooseDevice(one, options.abi, workloads, log, context, &winners));
      continue;
    }
    for (const LikeDevices& group : ReachDevices(one, context)) devices.push_back(group.device);
  }
  if (std::ranges::any_of(devices, [](const Device& device) { return device.gpu.has_value(); })) {
    if (devices.size() > 1) throw InputError("a package is for one GPU; export each by itself");
    if (!options.abi.empty())
      throw InputError("a GPU's package is for every system; leave out --abi");
    return {devices, winners};
  }
  return {devices, winners, ChooseAbi(options, devices, context)};
}

VariantDevices ChooseVariants(const ExportDevices& asked, const DType& dtype) {
  std::vector<Device> devices = asked.devices;
  for (Device& device : devices) device.target = TargetFor(device, dtype, asked.winners);
  if (!asked.are_several()) return {devices};
  const Arrangement arranged = ArrangeVariants(devices);
  // A user's kernel may have intrinsics that the baseline lacks.
  VariantDevices variants{arranged.devices,
                          arranged.devices.back().target.isa.Rank() > 0 && dtype != kAnyDType};
  for (const auto& [device, rival] : arranged.hidden) {
    const auto describe = [](const Device& d) {
      return fmt::format("{} on {}", d.name, Count(d.target.threads, "thread"));
    };
    if (describe(device) == describe(rival) && device.IsLike(rival)) continue;
    variants.notes.push_back(
        fmt::format("a library cannot tell {} from {}, so both get the latter's kernels",
                    describe(device), describe(rival)));
  }
  if (variants.ends_in_baseline)
    variants.devices.emplace_back(arranged.devices.back()).target.isa =
        BaselineIsa(asked.abi->arch);
  return variants;
}

}  // namespace tiletune::api
