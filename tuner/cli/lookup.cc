#include "tuner/cli/lookup.h"

#include "common/error.h"
#include "common/text.h"
#include "kernels/ops/registry.h"
#include "kernels/program/build.h"
#include "tuner/cli/family.h"
#include "tuner/cli/output.h"

namespace tiletune {
namespace {

constexpr size_t kMaxListed = 3;

// The record's device, or null if the request cannot mean it.
std::shared_ptr<const Device> Match(const DeviceRequest& request, const Record& record,
                                    const std::string& name, const DeviceFacts& facts) {
  const DeviceName wanted = ParseDeviceName(request.device);
  if (!wanted.label.empty() && Lowercase(wanted.label) != Lowercase(LabelOf(facts))) return {};
  if (request.threads.value_or(record.threads) != record.threads) return {};
  try {
    auto device = std::make_shared<Device>(SelectDevice(facts, {name, record.threads, record.isa}));
    if (request.device.empty() && request.isa.empty()) return device;
    const Device meant =
        SelectDevice(facts, {request.device.empty() ? name : request.device, record.threads,
                             request.isa.empty() ? record.isa : request.isa});
    const bool has_isa =
        request.isa.empty() || Narrow(meant.target.isa, DTypeOf(record)).name == record.isa;
    if (meant.fingerprint == record.fingerprint && has_isa) return device;
  } catch (const InputError&) {
    // That machine has no such cores, or is of another architecture; or a later version logged an
    // instruction set that this one does not know.
    return {};
  }
  return {};
}

}  // namespace

DType DTypeOf(const Record& record) {
  const std::optional<Workload> workload = TryParseWorkload(record.workload);
  return workload ? (*workload)->dtype() : DType{.name = "unknown"};
}

ConfigChoice LookUpConfig(const std::optional<std::string>& given, const Task& task,
                          const Log& log) {
  ConfigChoice choice{.source = given ? "given" : "default"};
  if (given) {
    choice.config = ParseConfig(*given);
  } else if ((choice.record = log.Best(task))) {
    choice.source = "log";
    choice.config = ParseConfig(choice.record->config);
    if (!choice.record->is_final) {
      Note(
          fmt::format("{}: its search was cut short; run tune again to finish it", Describe(task)));
    }
    return choice;
  }
  const OrFailure<Config> complete =
      CompleteConfig({task.workload, task.device.target}, choice.config);
  if (const auto* config = std::get_if<Config>(&complete)) choice.config = *config;
  return choice;
}

ConfigChoice ChooseConfig(const Arguments& arguments, const Task& task, const Log& log) {
  ConfigChoice choice = LookUpConfig(arguments.config, task, log);
  if (choice.source == "default") {
    Note(fmt::format("{} gets the default config: {}", Describe(task),
                     ExplainAbsence(task.workload, log)));
  }
  return choice;
}

Program BuildChosen(const Task& task, const ConfigChoice& choice) {
  Program program = ValueOrThrow(BuildProgram({task.workload, task.device.target}, choice.config));
  if (!choice.record || choice.record->program_hash == HashOf(program)) return program;
  throw JobError(
      "{} no longer compiles to the code that was measured, as after an upgrade; "
      "run tune again",
      Describe(task));
}

BestFinder::BestFinder(const Arguments& arguments, const Log& log, bool of_any_generator)
    : arguments_(arguments), log_(log), of_any_generator_(of_any_generator) {
  if (!arguments.request.isa.empty()) FindIsa(arguments.request.isa);
}

std::vector<LoggedBest> BestFinder::Find(const std::optional<Workload>& workload) {
  std::vector<LoggedBest> found;
  for (Record& record : log_.Winners(workload)) {
    if (record.generator != kGeneratorVersion && !of_any_generator_) continue;
    if (record.cache != arguments_.cache) continue;
    for (const LoggedDevice& logged : log_.Devices(record.task_id)) {
      const auto [entry, is_new] = devices_.try_emplace(
          fmt::format("{} {} {} {} {}", logged.snapshot_id, record.threads, record.isa, logged.name,
                      // What --isa allows depends on the type.
                      arguments_.request.isa.empty() ? "" : Spell(DTypeOf(record))));
      std::shared_ptr<const Device>& device = entry->second;
      if (is_new) device = Match(arguments_.request, record, logged.name, log_.FactsOf(logged));
      if (!device) continue;
      record.device = device->name;
      found.push_back({std::move(record), device});
      break;
    }
  }
  return found;
}

std::string DescribeKey(const Record& r) {
  const std::string details =
      r.gpu.empty() ? r.isa + ", " + Count(r.threads, "thread") : r.gpu + ", " + r.driver;
  return fmt::format("{} ({}, --cache {}, fingerprint {}{})", r.device, details, r.cache,
                     r.fingerprint.substr(0, 6),
                     r.generator == kGeneratorVersion ? "" : ", another version of the generator");
}

std::string ExplainAbsence(const Workload& workload, const Log& log) {
  std::vector<std::string> others;
  for (const Record& record : log.Winners(workload)) others.push_back(DescribeKey(record));
  if (log.database().path().empty()) return "it has not been tuned: the log does not exist";
  if (others.empty()) {
    const std::vector<Workload> shared = LoggedWithPanels(workload, log);
    return shared.empty() ? "it has not been tuned"
                          : "it has been tuned only for --any-m, as " + Spell(shared.front());
  }
  if (others.size() > kMaxListed) {
    others.resize(kMaxListed);
    others.emplace_back("others");
  }
  return fmt::format(
      "it has been tuned only for {}; ask for that with --device, --threads, --isa or --cache, or "
      "tune this too",
      Join(others, " and "));
}

}  // namespace tiletune
