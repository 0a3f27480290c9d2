#include "tuner/api/tune.h"

#include "common/error.h"
#include "common/interrupt.h"
#include "tuner/api/remeasure.h"
#include "tuner/api/results.h"
#include "tuner/api/tuning_run.h"
#include "tuner/fleet/processor.h"
#include "tuner/model/backend/placement.h"

namespace tiletune::api {
namespace {

constexpr int kUsualJobs = 4;
constexpr double kUsualModelSeconds = 90;

CompilePoolOptions CompilerFor(const TuneOptions& options, std::span<const Workload> workloads,
                               std::span<const LikeDevices> groups, const Context& context) {
  CompilePoolOptions pool{.command = context.CompileCommand()};
  int units = 0;
  for (const LikeDevices& group : groups) {
    for (const Member& member : group.members) {
      ++units;
      if (options.check_only || !member.agent || !member.agent->is_on_this_machine()) continue;
      const Device own = SelectDevice(member.agent->facts(), options.request);
      std::ranges::copy(WithSiblings(own.facts, own.cores), std::back_inserter(pool.timed_cores));
    }
  }
  pool.jobs = options.jobs.value_or(std::max(kUsualJobs, units));
  // Clang takes several times as long as a duel, which would leave the device mostly idle.
  pool.may_borrow =
      units == 1 && !pool.timed_cores.empty() && !groups.front().device.gpu &&
      std::ranges::all_of(workloads, [](const Workload& w) { return w->is_custom(); });
  return pool;
}

void CheckOptions(const TuneOptions& options) {
  if (options.total_seconds && (options.seconds || options.check_only))
    throw InputError("--total-time does not go with --time or --check-only; keep one");
  const bool shapes_a_search = options.trials || options.seconds || options.total_seconds ||
                               options.check_only || options.imported ||
                               !options.strategy.empty() || !options.splits.empty() ||
                               !options.pins.empty();
  if (options.remeasure && shapes_a_search)
    throw InputError("--remeasure does not search; leave out the options of a search");
  if (options.remeasure && options.any_m)
    throw InputError("--remeasure times each logged kernel by itself; leave out --any-m");
  CheckAnyM(options.any_m, options.request.WantsGpu());
  if (options.remeasure || options.imported) RequireLog(options.db);
  if (options.workloads.empty() && !options.remeasure && !options.imported)
    throw InputError(
        "a workload is required, such as dense:m=8,n=64,k=256; see tiletune tune --help");
}

TaskList ListTasks(const TuneOptions& options, const WorkloadList& list) {
  WorkloadList free = list;
  std::erase_if(free.entries, [](const NamedWorkload& entry) { return entry.lead.has_value(); });
  const std::vector<Workload> all = free.Distinct();
  TaskList tasks;
  for (const NamedWorkload& entry : list.entries)
    tasks.counts[Spell(entry.workload)] += entry.count;
  if (!options.any_m) {
    tasks.named = tasks.leads = TakeShard(all, options.shard);
    for (const NamedWorkload& entry : list.entries) {
      if (entry.lead && std::ranges::count(tasks.leads, *entry.lead) > 0)
        tasks.followers.emplace_back(entry.workload, entry.lead);
    }
    return tasks;
  }
  for (const Family& family : GatherFamilies(all, options.shard)) {
    std::ranges::copy_if(all, std::back_inserter(tasks.named),
                         std::bind_front(&Family::Has, family));
    const auto lead = family.NeedsPanel() ? std::optional(family.Lead()) : std::nullopt;
    if (lead) tasks.leads.push_back(*lead);
    for (const Workload& member : family.Members(family.panel()))
      tasks.followers.emplace_back(member, lead);
  }
  return tasks;
}

// A model's layer that the device cannot take is left to its CPU, as it is when the model is
// compiled.
void KeepLayersFor(const Device& device, WorkloadList& list, const Context& context) {
  std::erase_if(list.entries, [&](const NamedWorkload& entry) {
    if (entry.is_extra && device.gpu) return true;
    const auto reason = entry.is_layer && device.gpu
                            ? model::WhyNotOnGpu(entry.workload, device.target)
                            : std::nullopt;
    if (reason)
      context.Note("this layer will run on the CPU, so tune it with --device cpu: " + *reason);
    return reason.has_value();
  });
}

// A model's layers share their time, so that it goes to those that matter.
void SetUsualTime(TuneOptions& options, const WorkloadList& list) {
  const bool has_own_limit = options.trials || options.seconds || options.total_seconds ||
                             options.check_only || options.remeasure;
  if (list.models.empty() || has_own_limit) return;
  options.total_seconds = kUsualModelSeconds * static_cast<double>(list.models.size());
  options.may_end_early = true;
}

}  // namespace

void TuneList(TuneOptions options, WorkloadList list, const Context& context, TuneResult& result) {
  const InterruptScope scope(context.cancel);
  options.cache = list.cache;
  SetUsualTime(options, list);
  ParseOverrides(options);  // A slip in these should not wait for the agents.
  result.models = list.models;
  if (ListTasks(options, list).named.empty()) {
    if (options.shard.count > 1) context.Note("this shard has no workloads");
    return;
  }
  std::vector<LikeDevices> groups = ReachDevices(options, context);
  for (const LikeDevices& group : groups) KeepLayersFor(group.device, list, context);
  const TaskList tasks = ListTasks(options, list);
  if (tasks.named.empty()) return;
  std::ranges::copy(tasks.named, std::back_inserter(result.workloads));

  CompilePool compiler(CompilerFor(options, tasks.named, groups, context));
  std::deque<TuningRun> runs;
  for (LikeDevices& group : groups)
    runs.emplace_back(options, tasks, std::move(group), groups.size() == 1, context);

  // A connection each, all opened before any writes.
  std::vector<std::optional<Log>> logs(runs.size());
  for (std::optional<Log>& log : logs) {
    if (!options.check_only) log = Log::ForWriting(options.db);
  }
  for (const LayerList& names : list.layer_lists) {
    if (logs.front()) logs.front()->RememberLayers(names);
  }
  std::vector<std::future<void>> threads;
  for (size_t i = 0; i < runs.size(); ++i)
    threads.push_back(Async([&, i] { runs[i].Run(compiler, std::move(logs[i])); }));
  for (std::future<void>& thread : threads) thread.get();

  for (const TuningRun& run : runs) {
    result.devices.push_back(run.device());
    std::ranges::copy(run.rows(), std::back_inserter(result.rows));
    std::ranges::copy(run.failures(), std::back_inserter(result.failures));
  }
}

TuneResult Tune(const TuneOptions& options, const Context& context) {
  const InterruptScope scope(context.cancel);
  CheckOptions(options);
  TuneResult result;
  const bool remeasures_all = options.remeasure && options.workloads.empty();
  for (TuneOptions& one :
       remeasures_all ? PlanRemeasuring(options, context) : std::vector{options}) {
    if (one.imported) {
      const std::vector<std::string> imported = Log::ForReading(one.db).ImportedWorkloads();
      if (imported.empty())
        throw InputError("'{}' has no imported workloads; see db import", one.db);
      one.workloads.insert(one.workloads.end(), imported.begin(), imported.end());
    }
    TuneList(one, ReadWorkloadsOrNone(one, context), context, result);
  }
  return result;
}

std::string Describe(const SearchStatus& status) {
  const auto& [task, p, takes_turns] = status;
  std::string details = Count(p.trials, "trial");
  if (p.failures > 0) details += fmt::format(", {} failed", p.failures);
  if (p.best_seconds) details += ", best " + FormatSeconds(*p.best_seconds);
  if (p.best_seconds && task.workload->Flops() > 0)
    details +=
        fmt::format(" ({} GFLOP/s)", FormatGflops(task.workload->Flops() / *p.best_seconds / 1e9));
  if (p.in_finals) {
    details += ", finals";
  } else if (p.seconds_left) {
    details += fmt::format(", about {:.0f} s left", std::ceil(*p.seconds_left));
  }
  return details;
}

Json ToJson(const TuneOptions& options, const TuneResult& result) {
  Json answer = {{"results", Json::array()}};
  if (options.any_m) answer["added"] = Json::array();
  for (const TuneRow& row : result.rows)
    answer[row.is_named ? "results" : "added"].push_back(ToJson(row));
  return answer;
}

Json ToJson(const TuneRow& tuned) {
  const auto& [task, result, wall_seconds, is_named] = tuned;
  Json row = ToJson(task, result.best);
  const bool has_default = result.best && result.best->default_seconds > 0;
  row.update({{"trials", result.tally.trials},
              {"new_trials", result.new_trials},
              {"trials_by_unit", result.tally.trials_by_unit},
              {"failures", Json::object()},
              {"causes", Json::array()},
              {"default_seconds", has_default ? Json(result.best->default_seconds) : Json()},
              {"wall_seconds", wall_seconds}});
  for (const auto& [fault, count] : result.tally.failures) row["failures"][Name(fault)] = count;
  for (const Cause& cause : result.tally.causes) {
    row["causes"].push_back({{"outcome", Name(cause.failure.fault)},
                             {"count", cause.count},
                             {"detail", cause.failure.detail},
                             {"config", cause.config}});
  }
  return row;
}

}  // namespace tiletune::api
