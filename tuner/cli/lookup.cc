#include "tuner/cli/lookup.h"

#include "common/error.h"
#include "common/text.h"
#include "kernels/program/build.h"
#include "tuner/cli/output.h"

namespace tiletune {
namespace {

constexpr size_t kMostListed = 3;

// The record's device, if the request can mean it.
std::optional<Device> Match(const DeviceRequest& request, const Record& record,
                            const LoggedDevice& logged) {
  const DeviceName wanted = ParseDeviceName(request.device);
  if (!wanted.label.empty() && Lowercase(wanted.label) != Lowercase(LabelOf(logged.facts)))
    return {};
  if (request.threads.value_or(record.threads) != record.threads) return {};
  const Device device = SelectDevice(logged.facts, {logged.name, record.threads, record.isa});
  if (request.device.empty() && request.isa.empty()) return device;
  try {
    const Device meant = SelectDevice(
        logged.facts, {request.device.empty() ? logged.name : request.device, record.threads,
                       request.isa.empty() ? record.isa : request.isa});
    if (meant.fingerprint == record.fingerprint && meant.target.isa.name == record.isa)
      return device;
  } catch (const InputError&) {
    return {};  // That machine has no such cores, or is of another architecture.
  }
  return {};
}

}  // namespace

ConfigChoice ChooseConfig(const Arguments& arguments, const Task& task, const Log& log) {
  ConfigChoice choice{.source = "given"};
  if (arguments.config) {
    choice.config = ParseConfig(*arguments.config);
  } else if ((choice.record = log.Best(task))) {
    choice.source = "log";
    choice.config = ParseConfig(choice.record->config);
    if (!choice.record->is_final) {
      Note(
          fmt::format("{}: its search was cut short; run tune again to finish it", Describe(task)));
    }
    return choice;
  } else {
    choice.source = "default";
  }
  const OrFailure<Config> complete =
      CompleteConfig({task.workload, task.device.target}, choice.config);
  if (const auto* config = std::get_if<Config>(&complete)) choice.config = *config;
  if (choice.source == "default") {
    Note(fmt::format("{} gets the default config: {}", Describe(task),
                     ExplainAbsence(task.workload, log)));
  }
  return choice;
}

std::vector<LoggedBest> FindBest(const Arguments& arguments,
                                 const std::optional<Workload>& workload, const Log& log) {
  if (!arguments.request.isa.empty()) FindIsa(arguments.request.isa);
  std::vector<LoggedBest> found;
  for (Record& record : log.Winners(workload)) {
    if (record.generator != kGeneratorVersion || record.cache != arguments.cache) continue;
    for (const LoggedDevice& logged : log.Devices(record.task_id)) {
      if (std::optional<Device> device = Match(arguments.request, record, logged)) {
        record.device = device->name;
        found.push_back({std::move(record), std::move(*device)});
        break;
      }
    }
  }
  return found;
}

std::string ExplainAbsence(const Workload& workload, const Log& log) {
  std::vector<std::string> others;
  for (const Record& r : log.Winners(workload)) {
    const std::string details =
        r.gpu.empty() ? r.isa + ", " + Count(r.threads, "thread") : r.gpu + ", " + r.driver;
    others.push_back(
        fmt::format("{} ({}, --cache {}, fingerprint {}{})", r.device, details, r.cache,
                    r.fingerprint.substr(0, 6),
                    r.generator == kGeneratorVersion ? "" : ", another version of the generator"));
  }
  if (others.empty()) return "it has not been tuned";
  if (others.size() > kMostListed) {
    others.resize(kMostListed);
    others.emplace_back("others");
  }
  return "it has been tuned only for " + Join(others, " and ");
}

}  // namespace tiletune
