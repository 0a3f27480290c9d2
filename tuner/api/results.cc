#include "tuner/api/results.h"

#include "common/error.h"
#include "common/text.h"
#include "kernels/ops/registry.h"
#include "kernels/program/build.h"
#include "tuner/api/any_m.h"
#include "tuner/log/open.h"
#include "tuner/log/schema.h"

namespace tiletune::api {
namespace {

constexpr size_t kMaxListed = 3;

constexpr double kNoisyWidth = 0.1;

// Another version may have had other knobs, or other constraints.
std::optional<Config> CompleteIfAllowed(const Problem& problem, const std::string& logged) try {
  const OrFailure<Config> config = CompleteConfig(problem, ParseConfig(logged));
  return std::holds_alternative<Config>(config) ? std::optional(std::get<Config>(config))
                                                : std::nullopt;
} catch (const InputError&) {
  return std::nullopt;
}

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

void RequireLog(const std::string& path) {
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored))
    throw InputError(
        "there is no log '{}'; run tune first, or check the path (--db names the log to use)",
        path);
  if (std::filesystem::file_size(path, ignored) == 0)
    throw InputError("'{}' is an empty file; restore a copy, or run tune first", path);
}

ConfigChoice Results::LookUp(const std::optional<std::string>& given, const Task& task) const {
  const Problem problem{task.workload, task.device.target};
  if (const std::optional<Record> best = given ? std::nullopt : log_->Best(task)) {
    if (const std::optional<Config> config = CompleteIfAllowed(problem, best->config)) {
      if (!best->is_final)
        context_.Note(fmt::format("{}: its search was cut short; run tune again to finish it",
                                  Describe(task)));
      return {*config, "log", best};
    }
    context_.Warn(
        fmt::format("{}: its tuned config is no longer allowed; run tune again", Describe(task)));
  }
  ConfigChoice choice{ParseConfig(given.value_or("")), given ? "given" : "default"};
  const OrFailure<Config> complete = CompleteConfig(problem, choice.config);
  if (const auto* config = std::get_if<Config>(&complete)) choice.config = *config;
  return choice;
}

ConfigChoice Results::Choose(const std::optional<std::string>& given, const Task& task) const {
  ConfigChoice choice = LookUp(given, task);
  if (choice.source == "default")
    context_.Note(fmt::format("{} gets the default config: {}", Describe(task),
                              ExplainAbsence(task.workload, *log_)));
  return choice;
}

void Results::Compare(Record& record, const OrFailure<Program>& program) {
  const auto* const failure = std::get_if<Failure>(&program);
  if (failure != nullptr && failure->fault == Fault::kDeviceError)
    return;  // It says nothing of the config.
  const std::string hash = failure != nullptr ? "" : HashOf(std::get<Program>(program));
  const bool is_change = record.is_out_of_date != (hash != record.program_hash);
  record.is_out_of_date = hash != record.program_hash;
  if (is_change || record.checked_by != CompilerId())
    learnt_[TrialId(record.task_id, record.config)] = hash;
}

void Results::Compare(ConfigChoice& choice, const OrFailure<Program>& program) {
  if (!choice.record) return;
  Compare(*choice.record, program);
  if (!choice.record->is_out_of_date) return;
  context_.Warn(
      fmt::format("the result for {} is out of date: its config is used, but now compiles to other "
                  "code than was checked and timed; run tune again",
                  choice.record->workload));
}

// Only a job that writes may migrate a log, which older tuners may share.
void Results::Close() try {
  log_.reset();
  if (learnt_.empty() || !IsOfNewestFormat(path_, Migrations())) return;
  Log::ForWriting(path_).RememberCompiled(std::exchange(learnt_, {}));
} catch (const Error&) {
  return;  // It is read-only, or on a full disk. The next job finds the same out again.
}

BestFinder::BestFinder(const DeviceOptions& options, const Log& log)
    : options_(options), log_(log) {
  if (!options.request.isa.empty()) FindIsa(options.request.isa);
}

std::vector<LoggedBest> BestFinder::Find(const std::optional<Workload>& workload) {
  std::vector<LoggedBest> found;
  for (Record& record : log_.Winners(workload)) {
    if (record.cache != options_.cache) continue;
    for (const LoggedDevice& logged : log_.Devices(record.task_id)) {
      const auto [entry, is_new] = devices_.try_emplace(
          fmt::format("{} {} {} {} {}", logged.snapshot_id, record.threads, record.isa, logged.name,
                      // What --isa allows depends on the type.
                      options_.request.isa.empty() ? "" : Spell(DTypeOf(record))));
      std::shared_ptr<const Device>& device = entry->second;
      if (is_new) device = Match(options_.request, record, logged.name, log_.FactsOf(logged));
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
  return fmt::format("{} ({}, --cache {}, fingerprint {})", r.device, details, r.cache,
                     r.fingerprint.substr(0, 6));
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

std::string Describe(const Task& task) {
  const Target& target = task.device.target;
  const std::optional<GpuInfo>& gpu = task.device.gpu;
  const std::string details =
      gpu ? fmt::format("{}, {}{}{}", gpu->name, gpu->driver,
                        target.isa.features.empty() ? "" : ", " + target.isa.name,
                        gpu->has_timestamps ? "" : ", fence timing")
          : fmt::format("{}, {}", target.isa.name, Count(target.threads, "thread"));
  const bool lacks_halves = task.SumElement() != task.workload->dtype().sum;
  return Printable(fmt::format("{} on {} ({}{}{})", Spell(task.workload), task.device.name, details,
                               lacks_halves ? ", f32 sums for want of half arithmetic" : "",
                               task.IsCold() ? ", cold weights" : ""));
}

bool IsNoisy(const Estimate& time) { return time.high - time.low > kNoisyWidth * time.seconds; }

void WarnIfNoisy(const Record& r, const Context& context) {
  if (!IsNoisy(r.time)) return;
  context.Warn(
      fmt::format("the device was too noisy for an exact time (the interval is {:.0f}% of it); "
                  "let it cool or close other programs",
                  100 * (r.time.high - r.time.low) / r.time.seconds));
}

}  // namespace tiletune::api
