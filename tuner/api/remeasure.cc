#include "tuner/api/remeasure.h"

#include <algorithm>
#include <map>

#include "common/error.h"
#include "common/text.h"
#include "tuner/api/machines.h"
#include "tuner/api/results.h"

namespace tiletune::api {
namespace {

// Under the name that the machine now gives it, with the fingerprint only where that tells it
// apart.
std::optional<DeviceRequest> FindAmong(std::span<const Machine> machines, const Record& record) {
  const DeviceName logged = ParseDeviceName(record.device);
  DeviceRequest request{logged.selector, record.threads, record.isa};
  std::vector<Device> devices;
  for (const Machine& machine : machines) try {
      if (machine.facts) devices.push_back(SelectDevice(*machine.facts, request));
    } catch (const InputError&) {
      continue;  // It has no such cores, or is of another architecture.
    }
  const auto found = std::ranges::find(devices, record.fingerprint, &Device::fingerprint);
  if (found == devices.end()) return std::nullopt;
  const bool is_ambiguous = std::ranges::any_of(devices, [&](const Device& other) {
    return Lowercase(other.name) == Lowercase(found->name) &&
           other.fingerprint != found->fingerprint;
  });
  request.device = is_ambiguous || !logged.fingerprint.empty() ? found->FullName() : found->name;
  return request;
}

// Under each DescribeKey. With no --cache, those of both modes.
std::map<std::string, std::vector<Record>> FindWinners(DeviceOptions options,
                                                       const Context& context) {
  const Log log = Log::ForReading(options.db);
  std::map<std::string, std::vector<Record>> winners;
  for (const std::string asked = options.cache; const char* mode : {"warm", "cold"}) {
    if (!asked.empty() && asked != mode) continue;
    options.cache = mode;
    for (const LoggedBest& best : BestFinder(options, log).Find(std::nullopt)) {
      if (DTypeOf(best.record) == kAnyDType) {
        context.Note("not timed again, unless you name its .toml file: " + best.record.workload);
      } else {
        winners[DescribeKey(best.record)].push_back(best.record);
      }
    }
  }
  return winners;
}

}  // namespace

std::vector<TuneOptions> PlanRemeasuring(const TuneOptions& options, const Context& context) {
  const std::map<std::string, std::vector<Record>> winners = FindWinners(options, context);
  if (winners.empty())
    throw JobError("'{}' has no such winners to time again; see best", options.db);
  const std::vector<Machine> machines = DescribeMachines(options, context);
  std::vector<TuneOptions> commands;
  for (const auto& [key, records] : winners) {
    const std::optional<DeviceRequest> request = FindAmong(machines, records.front());
    if (!request) {
      context.Note("not timed again, as no agent has it: " + key);
      continue;
    }
    TuneOptions& command = commands.emplace_back(options);
    command.request = *request;
    command.cache = records.front().cache;
    for (const Record& record : records) command.workloads.push_back(record.workload);
  }
  if (commands.empty())
    throw JobError("'{}' has no winners for these devices; add --agent", options.db);
  return commands;
}

}  // namespace tiletune::api
