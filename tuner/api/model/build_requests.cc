#include "tuner/api/model/build_requests.h"

#include "tuner/api/export_devices.h"
#include "tuner/api/machines.h"
#include "tuner/api/model/package_runner.h"

namespace tiletune::api {
namespace {

// Unlike agents each get a build only in a library.
std::vector<BuildRequest> ListNamedDevices(const CompileOptions& options, const Log& log,
                                           const Context& context) {
  std::vector<BuildRequest> requests;
  for (DeviceOptions& one : ListDeviceOptions(options, options)) {
    const DeviceOptions finding = ForFindingMachine(one);
    if (options.abis.empty() || one.agents.size() < 2 || !one.snapshot.empty()) {
      requests.push_back(
          {one, model::SelectDevices(FindDevice(finding, log, context).facts, one.request)});
      continue;
    }
    for (const LikeDevices& group : ReachDevices(finding, context)) {
      one.request.device = group.device.FullName();
      requests.push_back({one, model::SelectDevices(group.device.facts, one.request)});
    }
  }
  return requests;
}

bool NamesADevice(const CompileOptions& options) {
  return std::ranges::any_of(ListDeviceOptions(options, options), [](const DeviceOptions& one) {
    return NamesAMachine(one) || !ParseDeviceName(one.request.device).label.empty();
  });
}

// A GPU that nobody has named is taken to have the least that Vulkan allows, and few registers.
BuildRequest RequestFor(const Abi& abi, const DeviceOptions& one, const WorkloadList& layers,
                        const Log& log, const Context& context) {
  if (one.request.WantsGpu() && abi.arch != kOwnArch) {
    DeviceFacts facts = GenericDevice(abi, {.threads = one.request.threads}).facts;
    facts.gpus = {{{"deviceName", "any GPU"}, {"vendorID", kArmVendorId}}};
    BuildRequest request{one, model::SelectDevices(facts, {"vulkan", one.request.threads}), abi};
    request.devices.cpu.target.isa = UsualIsa(abi);
    return request;
  }
  if (one.request.WantsGpu()) {
    const DeviceFacts facts = FindDevice(ForFindingMachine(one), log, context).facts;
    return {one, model::SelectDevices(facts, one.request), abi};
  }
  std::vector<Workload> workloads;
  for (const NamedWorkload& layer : layers.entries) workloads.push_back(layer.workload);
  const Device device = ChooseDevice(one, abi.name, workloads, log, context);
  if (ParseDeviceName(one.request.device).selector == "cpu:little" && !HasLittleCores(device))
    context.Warn(
        "no little core is known, so the code is for any; name a device with --agent or "
        "--snapshot");
  return {one, {device}, abi};
}

bool IsaSuits(const DeviceOptions& one, const Abi& abi) {
  return one.request.isa.empty() || one.request.WantsGpu() ||
         FindIsa(one.request.isa, abi.arch).arch == abi.arch;
}

// Where no device is named. An ABI that no --isa is for gets its usual one.
std::vector<DeviceOptions> ListOptionsFor(const Abi& abi, const CompileOptions& options) {
  std::vector<DeviceOptions> suited;
  for (const DeviceOptions& one : ListDeviceOptions(options, options)) {
    const auto suits = [&](const std::string& name) { return IsaSuits(one, FindAbi(name)); };
    if (std::ranges::none_of(options.abis, suits))
      throw InputError("--isa {} is for {}, which no --abi is for; add one, or leave it out",
                       one.request.isa, FindIsa(one.request.isa).arch);
    if (IsaSuits(one, abi)) suited.push_back(one);
  }
  if (!suited.empty()) return suited;
  CompileOptions usual = options;
  usual.isas.clear();
  usual.request.isa.clear();
  return ListDeviceOptions(usual, usual);
}

bool NeedsOnly(const CompiledBuild& build, const Isa& isa) {
  const Program& program = build.compilation.compiled.program;
  return !IsMixed(program) &&
         std::ranges::all_of(program.features, [&](const auto& name) { return isa.Has(name); });
}

}  // namespace

std::vector<BuildRequest> ListBuildRequests(const CompileOptions& options,
                                            const WorkloadList& layers, const Context& context) {
  const Log log = Log::ForReading(options.db);
  if (options.abis.empty()) return ListNamedDevices(options, log, context);

  const bool are_named = NamesADevice(options) || options.tune_seconds;
  std::vector<BuildRequest> requests;
  if (are_named) requests = ListNamedDevices(options, log, context);
  for (const std::string& name : options.abis) {
    const Abi& abi = FindAbi(name);
    bool is_served = false;
    for (BuildRequest& request : requests) {
      if (request.devices.cpu.target.isa.arch != abi.arch) continue;
      request.abi = abi;
      is_served = true;
    }
    if (is_served) continue;
    const DeviceOptions plain{.request = {.threads = options.request.threads}, .db = options.db};
    for (const DeviceOptions& one : are_named ? std::vector{plain} : ListOptionsFor(abi, options)) {
      requests.push_back(RequestFor(abi, one, layers, log, context));
      requests.back().is_fallback = are_named;
    }
  }
  for (const BuildRequest& request : requests) {
    if (request.abi) continue;
    throw InputError(
        "{} is {}, which no --abi is for; name a device of that ABI with --agent or --snapshot, or "
        "add its --abi",
        request.devices.main().name, request.devices.cpu.target.isa.arch);
  }
  return requests;
}

std::optional<BuildRequest> NextFallback(std::span<const BuildRequest> requests,
                                         std::span<const CompiledBuild> builds) {
  for (const BuildRequest& request : requests) {
    const auto any_build = [&](const auto& holds) {
      return std::ranges::any_of(builds, [&](const CompiledBuild& build) {
        return build.abi->name == request.abi->name && holds(build);
      });
    };
    const auto is_for_its_cpu = [&](const CompiledBuild& build) {
      return !IsMixed(build.compilation.compiled.program) &&
             build.devices.cpu.fingerprint == request.devices.cpu.fingerprint;
    };
    BuildRequest fallback{request.options, {request.devices.cpu}, request.abi, true};
    if (request.devices.gpu && !any_build(is_for_its_cpu)) return fallback;

    const Isa least = LeastIsa(*request.abi);
    if (any_build([&](const CompiledBuild& build) { return NeedsOnly(build, least); })) continue;
    fallback.devices.cpu.target.isa = least;
    return fallback;
  }
  return std::nullopt;
}

}  // namespace tiletune::api
