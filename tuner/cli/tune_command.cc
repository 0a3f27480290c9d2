#include <future>

#include "common/error.h"
#include "tuner/cli/campaign.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/log_files.h"
#include "tuner/cli/model_files.h"
#include "tuner/cli/remeasure.h"
#include "tuner/cli/tune_summary.h"
#include "tuner/cli/workload_list.h"
#include "tuner/fleet/processor.h"

namespace tiletune {
namespace {

constexpr int kUsualJobs = 4;
constexpr double kUsualModelSeconds = 90;

CompilePoolOptions CompilerFor(const Arguments& a, std::span<const LikeDevices> groups) {
  CompilePoolOptions options{.command = CompileServerCommand()};
  int units = 0;
  for (const LikeDevices& group : groups) {
    for (const Member& member : group.members) {
      ++units;
      if (a.check_only || !member.agent || !member.agent->is_on_this_machine()) continue;
      const Device own = SelectDevice(member.agent->facts(), a.request);
      std::ranges::copy(WithSiblings(own.facts, own.cores),
                        std::back_inserter(options.timed_cores));
    }
  }
  options.jobs = a.jobs.value_or(std::max(kUsualJobs, units));
  return options;
}

void CheckOptions(const Arguments& a) {
  if (a.total_seconds && (a.seconds || a.check_only))
    throw InputError("--total-time does not go with --time or --check-only; keep one");
  const bool shapes_a_search = a.trials || a.seconds || a.total_seconds || a.check_only ||
                               a.imported || !a.strategy.empty() || !a.splits.empty() ||
                               !a.pins.empty();
  if (a.remeasure && shapes_a_search)
    throw InputError("--remeasure does not search; leave out the options of a search");
  if (a.remeasure && a.any_m)
    throw InputError("--remeasure times each logged kernel by itself; leave out --any-m");
  CheckAnyM(a, a.request.WantsGpu());
  if (a.remeasure || a.imported) RequireLog(a.db);
  if (a.workloads.empty() && !a.remeasure && !a.imported)
    throw InputError(
        "a workload is required, such as dense:m=8,n=64,k=256; see tiletune tune --help");
}

// Those that are named, and those that --imported takes from the log.
std::vector<NamedWorkload> GatherWorkloads(Arguments a) {
  if (a.imported) {
    const std::vector<std::string> imported = Log::ForReading(a.db).ImportedWorkloads();
    if (imported.empty()) throw InputError("'{}' has no imported workloads; see db import", a.db);
    a.workloads.insert(a.workloads.end(), imported.begin(), imported.end());
  }
  // A model with nothing to tune is still fit to be compiled.
  for (const auto& [model, layers] : a.layers) {
    if (layers.empty()) std::erase(a.workloads, model);
  }
  return ReadNamedWorkloads(a);
}

Agenda MakeAgenda(const Arguments& a) {
  const std::vector<NamedWorkload> entries = GatherWorkloads(a);
  Agenda agenda{.workloads = Distinct(entries), .counts = CountWorkloads(entries)};
  if (!a.any_m) {
    agenda.workloads = TakeShard(agenda.workloads, a.shard);
    return agenda;
  }
  agenda.families = GatherFamilies(agenda.workloads, a.shard);
  std::erase_if(agenda.workloads, [&](const Workload& workload) {
    return std::ranges::none_of(agenda.families, [&](const Family& f) { return f.Has(workload); });
  });
  return agenda;
}

void Append(Json& rows, const Json& more) {
  for (const Json& row : more) rows.push_back(row);
}

// Adds to the answer, and returns whether all has gone well.
bool TuneWorkloads(Arguments a, Json& answer) {
  Agenda agenda = MakeAgenda(a);
  ParseOverrides(a);  // A slip in these should not wait for the agents.
  if (agenda.workloads.empty()) {
    if (a.shard.count > 1) Note("this shard has no workloads");
    return true;
  }
  std::vector<LikeDevices> groups = ReachDevices(a);
  if (a.request.WantsGpu() && !a.layers.empty()) {
    for (const LikeDevices& group : groups) KeepLayersForGpu(a, group.device);
    agenda = MakeAgenda(a);
    if (agenda.workloads.empty()) return true;
  }
  CompilePool compiler(CompilerFor(a, groups));
  std::vector<Campaign> campaigns;
  for (LikeDevices& group : groups) {
    campaigns.emplace_back(a, agenda, std::move(group), groups.size() == 1);
  }

  // A connection each, all opened before any writes.
  std::vector<std::optional<Log>> logs(campaigns.size());
  for (std::optional<Log>& log : logs) {
    if (!a.check_only) log = Log::ForWriting(a.db);
  }
  std::vector<std::future<bool>> outcomes;
  for (size_t i = 0; i < campaigns.size(); ++i) {
    outcomes.push_back(std::async(
        std::launch::async, [&, i] { return campaigns[i].Run(compiler, std::move(logs[i])); }));
  }
  bool all_succeeded = true;
  for (std::future<bool>& outcome : outcomes) all_succeeded = outcome.get() && all_succeeded;

  for (const Campaign& campaign : campaigns) {
    Append(answer["results"], campaign.rows());
    if (a.any_m) Append(answer["added"], campaign.added_rows());
    if (a.json || a.check_only || a.remeasure || !all_succeeded) continue;
    if (a.layers.size() == 1) {
      fmt::print("\nTo compile: {}\n", CompileCommandLine(a, campaign.device()));
      continue;
    }
    fmt::print("\nTo export: {}\n", ExportCommandLine(a, campaign.device(), agenda.workloads));
  }
  return all_succeeded;
}

// A model's layers share their time, so that it goes to those that matter.
Arguments WithUsualTime(Arguments a) {
  const bool has_own_limit =
      a.trials || a.seconds || a.total_seconds || a.check_only || a.remeasure;
  if (a.layers.empty() || has_own_limit) return a;
  a.total_seconds = kUsualModelSeconds * static_cast<double>(a.layers.size());
  a.may_end_early = true;
  return a;
}

int TuneAll(const Arguments& given) {
  CheckOptions(given);
  const Arguments a = WithUsualTime(given);
  Json answer = {{"results", Json::array()}};
  if (a.any_m) answer["added"] = Json::array();
  bool all_succeeded = true;
  for (const Arguments& command :
       a.remeasure&& a.workloads.empty() ? PlanRemeasuring(a) : std::vector{a})
    all_succeeded = TuneWorkloads(command, answer) && all_succeeded;
  if (a.json) PrintJson(answer);
  return all_succeeded ? 0 : 1;
}

}  // namespace

Command TuneCommand() {
  return {"tune",
          "Search for the fastest correct kernel, and log every trial",
          "tune packed_dense:m=128,n=768,k=768",
          {Takes::kOptionalWorkloads, Takes::kSearch, Takes::kAnyM, Takes::kOverrides,
           Takes::kDevice, Takes::kAgent, Takes::kPatience, Takes::kLog, Takes::kJson},
          TuneAll};
}

}  // namespace tiletune
