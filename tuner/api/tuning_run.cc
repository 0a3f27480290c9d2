#include "tuner/api/tuning_run.h"

#include "common/clock.h"
#include "common/text.h"
#include "kernels/program/build.h"
#include "tuner/api/results.h"
#include "tuner/search/together.h"

namespace tiletune::api {
namespace {

constexpr double kLongCheckConfigs = 1e4;
// Of --time, at most.
constexpr double kFinalSamplesShare = 0.25;
// Of --total-time. A model's leads are its usual sizes, but those of --any-m only choose a panel.
constexpr double kModelLeadsShare = 0.6;
constexpr double kAnyMLeadsShare = 0.2;

RunSettings Settings(const TuneOptions& options) {
  const std::string usual_strategy(options.remeasure ? kRemeasuring
                                                     : (options.check_only ? "random" : "auto"));
  return {.space = Normalize(Join(options.splits, ";") + ";" + Join(options.pins, ",")),
          .strategy = options.strategy.empty() ? usual_strategy : options.strategy,
          .seed = options.seed};
}

}  // namespace

TuningRun::TuningRun(const TuneOptions& options, const TaskList& tasks, LikeDevices devices,
                     bool is_alone, const Context& context)
    : options_(options),
      tasks_(tasks),
      devices_(std::move(devices)),
      context_(context),
      name_(is_alone ? "" : device().name) {
  main_round_ = Plan(tasks.leads);
  main_round_.is_preliminary = options.any_m;
  if (!tasks.followers.empty())
    main_round_.share_of_time = options.any_m ? kAnyMLeadsShare : kModelLeadsShare;
  for (const Round& round : {main_round_, PlanFollowers(nullptr)}) {
    for (const Task& task : round.tasks) CheckFits(devices_, task.workload);
  }
}

void TuningRun::Run(Compiler& compiler, std::optional<Log> log) try {
  if (log && device().facts.arch != "x86_64" && device().facts.celsius.empty()) {
    context_.Note(
        fmt::format("{} shows no temperature, so throttling may go unseen", device().name));
  }
  for (const Member& member : devices_.members) {
    if (member.agent && member.agent->hides_battery() && options_.rest.least_battery_percent > 0)
      context_.Warn(fmt::format("{} does not show its battery, so --min-battery cannot pause it",
                                member.route.unit));
  }

  DevicePool pool(std::move(devices_.members), SettingsFor(options_, device(), context_, name_));
  const Resources resources{compiler, log, pool};
  if (!main_round_.is_preliminary) {
    RunRound(main_round_, resources);
  } else if (log && !main_round_.tasks.empty()) {
    context_.Note("first tuning the largest m, which decides how the weight is packed");
    RunRound(main_round_, resources);
  }
  if (!tasks_.followers.empty()) RunRound(PlanFollowers(log ? &*log : nullptr), resources);
  if (!unsearched_.empty())
    context_.Warn(fmt::format(
        "there was time only for the default config of {}, and no search; allow more time",
        unsearched_.size() == 1 ? unsearched_[0] : Count(std::ssize(unsearched_), "workload")));
  context_.observer.OnIdle(name_);
} catch (const Interrupted&) {
  throw;
} catch (const std::exception& error) {
  if (name_.empty()) throw;
  context_.observer.OnIdle(name_);
  Fail(fmt::format("{}: {}", device().name, error.what()));
}

TuningRun::Round TuningRun::Plan(std::span<const Workload> workloads) const {
  Round round;
  for (const Workload& workload : workloads) {
    round.tasks.push_back({workload, device(), options_.cache});
    round.spaces.push_back(SearchSpace(round.tasks.back().ToProblem(), ParseOverrides(options_)));
  }
  return round;
}

// Its best in the log, which may be from a search with other --pin or --split, or else its default.
Config TuningRun::BestConfig(const Task& lead, const Log* log) const {
  const Space space = SearchSpace(lead.ToProblem(), ParseOverrides(options_));
  const std::optional<Record> best = log != nullptr ? log->Best(lead) : std::nullopt;
  return space.At(best ? space.Nearest(ParseConfig(best->config)) : space.seeds.front());
}

TuningRun::Round TuningRun::PlanFollowers(const Log* log) const {
  std::vector<Workload> workloads;
  for (auto [workload, lead] : tasks_.followers) {
    if (lead) {
      const Task task{*lead, device(), options_.cache};
      workload = WithPanel(workload, PanelOfConfig(task, BestConfig(task, log)));
    }
    if (std::ranges::count(workloads, workload) == 0) workloads.push_back(workload);
  }
  Round round = Plan(workloads);
  if (!main_round_.tasks.empty()) round.share_of_time = 1 - main_round_.share_of_time;
  return round;
}

void TuningRun::RunRound(const Round& round, const Resources& resources) {
  options_.total_seconds ? RunTogether(round, resources) : RunInTurn(round, resources);
}

void TuningRun::RunInTurn(const Round& round, const Resources& resources) {
  for (size_t i = 0; i < round.tasks.size(); ++i) {
    const Stopwatch wall;
    const Search search = SearchFor(round, i);
    if (options_.remeasure &&
        resources.log->Best(search.task).value_or(Record()).task_id != search.task.Id()) {
      Fail(fmt::format("{} has no winner to time again: {}", Describe(search.task),
                       ExplainAbsence(search.task.workload, *resources.log)));
      continue;
    }
    std::optional<SearchResult> result =
        resources.log && !options_.remeasure ? Recall(search, resources) : std::nullopt;
    if (!result) {
      Announce(round, i, search);
      result = Conduct(search, resources);
      context_.observer.OnIdle(name_);
    }
    Conclude(round, search, *result, wall.Seconds());
  }
}

void TuningRun::RunTogether(const Round& round, const Resources& resources) {
  const double seconds = round.share_of_time * *options_.total_seconds;
  context_.Note(fmt::format("tuning {} on {} for {}{}", Count(std::ssize(round.tasks), "workload"),
                            device().name, options_.may_end_early ? "up to " : "",
                            FormatSeconds(seconds)));
  std::vector<SharedSearch> searches;
  for (size_t i = 0; i < round.tasks.size(); ++i) {
    const Search search = SearchFor(round, i);
    LogAliases(search, *resources.log);
    if (const auto finished = options_.may_end_early ? Recall(search, resources) : std::nullopt) {
      Conclude(round, search, *finished, 0);
      continue;
    }
    const std::optional<Workload> named = AsNamed(round.tasks[i].workload);
    searches.push_back(
        {search, named ? tasks_.counts.at(Spell(*named)) : 1, options_.may_end_early});
  }
  if (searches.empty()) return;
  const std::vector<TimedResult> results =
      TuneTogether(searches, seconds, resources.compiler, resources.pool, *resources.log);
  context_.observer.OnIdle(name_);
  for (size_t i = 0; i < results.size(); ++i)
    Conclude(round, searches[i].search, results[i].result, results[i].wall_seconds);
}

std::optional<Workload> TuningRun::AsNamed(Workload workload) const {
  if (!tasks_.counts.contains(Spell(workload))) workload = WithPanel(workload, std::nullopt);
  return tasks_.counts.contains(Spell(workload)) ? std::optional(workload) : std::nullopt;
}

Search TuningRun::SearchFor(const Round& round, size_t index) const {
  const Task& task = round.tasks[index];
  const bool takes_turns = options_.total_seconds && round.tasks.size() > 1;
  const auto report = [this, &task, takes_turns](const Progress& progress) {
    context_.observer.OnSearch(name_, {task, progress, takes_turns});
  };
  return {
      task, round.spaces[index], Settings(options_), {options_.trials, options_.seconds}, report};
}

// After an upgrade, a config may give other code, which has to be checked and timed.
std::optional<SearchResult> TuningRun::Recall(const Search& search,
                                              const Resources& resources) const {
  std::optional<SearchResult> finished = FindFinished(search, *resources.log);
  if (!finished || !finished->best) return std::nullopt;
  const OrFailure<Program> built =
      resources.compiler.Compile(search.task.ToProblem(), finished->best->config);
  const auto* program = std::get_if<Program>(&built);
  const std::string hash = program == nullptr ? "" : HashOf(*program);
  resources.log->RememberCompiled(
      {{TrialId(finished->best->task_id, finished->best->config), hash}});
  finished->best->is_out_of_date = false;
  if (hash != finished->best->program_hash) return std::nullopt;
  return finished;
}

void TuningRun::Announce(const Round& round, size_t index, const Search& search) const {
  const std::string position =
      round.tasks.size() == 1 ? "" : fmt::format("[{}/{}] ", index + 1, round.tasks.size());
  context_.Note(
      fmt::format("{}{} {}", position,
                  options_.check_only ? "checking" : (options_.remeasure ? "timing" : "tuning"),
                  Describe(search.task)));
  if (options_.check_only && !options_.trials && !options_.seconds &&
      search.space.Product() > kLongCheckConfigs) {
    context_.Note(fmt::format("  that is {}; --trials or --time checks a random sample",
                              Count(TakeCensus(search.space).size, "config")));
  }
}

// So that the result can be asked for by any of the labels.
void TuningRun::LogAliases(const Search& search, Log& log) const {
  for (const Device& alias : devices_.aliases)
    log.BeginRun({search.task.workload, alias, options_.cache}, search.settings);
}

SearchResult TuningRun::Conduct(Search search, const Resources& resources) const {
  const Stopwatch preparing;
  DeviceEvaluator evaluator(search.task, resources.compiler, resources.pool);
  if (options_.seconds) {
    search.finals_seconds = std::min(search.finals_seconds, kFinalSamplesShare * *options_.seconds);
    *search.budget.seconds -=
        preparing.Seconds() + (resources.log ? search.WholeFinalsSeconds() : 0);
  }
  if (!resources.log) return CheckSpace(search, evaluator);
  LogAliases(search, *resources.log);
  if (options_.remeasure) return Tuning(search, *resources.log).Remeasure(evaluator);
  return Tune(search, evaluator, *resources.log);
}

void TuningRun::Conclude(const Round& round, const Search& search, const SearchResult& result,
                         double wall_seconds) {
  const bool is_named = !round.is_preliminary && AsNamed(search.task.workload);
  context_.observer.OnSearchEnd(rows_.emplace_back(search.task, result, wall_seconds, is_named));
  const std::string& workload = Spell(search.task.workload);
  if (result.best) {
    WarnIfNoisy(*result.best, context_);
    const Config config = ParseConfig(result.best->config);
    if (search.space.At(search.space.Nearest(config)) != config)
      context_.Note(
          "the best config is from a search with other --pin or --split; use a new --db to rank "
          "this space alone");
    if (result.tally.trials == 1 && result.ending == Ending::kBudgetSpent && !options_.trials)
      unsearched_.push_back(workload);
  }
  if (result.ending == Ending::kWinnerFailed)
    return Fail(
        fmt::format("the winner for {} no longer works, and has been struck off", workload));
  if (result.tally.causes.empty() || (result.best && !options_.check_only)) return;
  const Cause& cause = result.tally.causes.front();
  Fail(fmt::format("{} for {}; {} of {} ended in {}: {}",
                   options_.check_only ? "the check failed" : "no kernel works", workload,
                   cause.count, Count(result.tally.trials, "trial"), Name(cause.failure.fault),
                   cause.failure.detail));
}

void TuningRun::Fail(const std::string& why) {
  context_.observer.OnFailure(failures_.emplace_back(why));
}

}  // namespace tiletune::api
