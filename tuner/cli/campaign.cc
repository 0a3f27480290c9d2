#include "tuner/cli/campaign.h"

#include "common/clock.h"
#include "common/text.h"
#include "kernels/program/build.h"
#include "tuner/cli/lookup.h"
#include "tuner/cli/tune_summary.h"
#include "tuner/search/together.h"

namespace tiletune {
namespace {

constexpr double kLongCheckConfigs = 1e4;
// Of --time, at most.
constexpr double kFinalSamplesShare = 0.25;
// Of --total-time.
constexpr double kChoosingPanelsShare = 0.2;

RunSettings Settings(const Arguments& a) {
  const std::string usual_strategy(a.remeasure ? kRemeasuring : (a.check_only ? "random" : "auto"));
  return {.space = Normalize(Join(a.splits, ";") + ";" + Join(a.pins, ",")),
          .strategy = a.strategy.empty() ? usual_strategy : a.strategy,
          .seed = a.seed};
}

}  // namespace

Campaign::Campaign(const Arguments& a, const Agenda& agenda, LikeDevices devices, bool is_alone)
    : a_(a), agenda_(agenda), devices_(std::move(devices)), is_alone_(is_alone) {
  const std::vector<Workload> workloads = a.any_m ? FamilyMembers(nullptr) : agenda.workloads;
  main_round_ = Plan(workloads);
  for (const Workload& workload : workloads) CheckFits(devices_, workload);
}

bool Campaign::Run(Compiler& compiler, std::optional<Log> log) try {
  if (log && device().facts.arch != "x86_64" && device().facts.celsius.empty()) {
    Note(fmt::format("{} shows no temperature, so throttling may go unseen", device().name));
  }
  for (const Member& member : devices_.members) {
    if (member.agent && member.agent->hides_battery() && a_.rest.least_battery_percent > 0)
      Warn(fmt::format("{} does not show its battery, so --min-battery cannot pause it",
                       member.route.unit));
  }
  ProgressLine line(is_alone_ ? "  " : fmt::format("  {}: ", device().name));
  DevicePool pool(std::move(devices_.members), SettingsFor(a_, device(), line));
  const Means means{compiler, log, line, pool};
  if (a_.any_m && log) ChoosePanels(means);
  RunRound(main_round_, means);
  return all_succeeded_;
} catch (const Interrupted&) {
  throw;
} catch (const std::exception& error) {
  if (is_alone_) throw;
  Note(fmt::format("tiletune: {}: {}", device().name, error.what()));
  return false;
}

Campaign::Round Campaign::Plan(std::span<const Workload> workloads) const {
  Round round;
  for (const Workload& workload : workloads) {
    round.tasks.push_back({workload, device(), a_.cache});
    round.spaces.push_back(SearchSpace(round.tasks.back().ToProblem(), ParseOverrides(a_)));
  }
  return round;
}

// Each family takes its panel from its lead's best config in the log, or else from its default.
std::vector<Workload> Campaign::FamilyMembers(const Log* log) const {
  std::vector<Workload> members;
  for (const Family& family : agenda_.families) {
    const Task lead{family.Lead(), device(), a_.cache};
    const Space space = SearchSpace(lead.ToProblem(), ParseOverrides(a_));
    const std::optional<Record> best = log != nullptr ? log->Best(lead) : std::nullopt;
    // The best may be from a search with other --pin or --split.
    const Config config =
        space.At(best ? space.Nearest(ParseConfig(best->config)) : space.seeds.front());
    std::ranges::copy(family.Members(family.PanelFrom(config, device(), a_.cache)),
                      std::back_inserter(members));
  }
  return members;
}

// Tunes the families' leads, and plans the main round again with their panels.
void Campaign::ChoosePanels(const Means& means) {
  std::vector<Workload> leads;
  for (const Family& family : agenda_.families) {
    if (family.NeedsPanel()) leads.push_back(family.Lead());
  }
  if (leads.empty()) return;
  Note("choosing the packed weight's panel first");
  Round round = Plan(leads);
  round.share_of_time = kChoosingPanelsShare;
  round.is_preliminary = true;
  RunRound(round, means);
  main_round_ = Plan(FamilyMembers(&*means.log));
  main_round_.share_of_time = 1 - kChoosingPanelsShare;
}

void Campaign::RunRound(const Round& round, const Means& means) {
  a_.total_seconds ? RunTogether(round, means) : RunInTurn(round, means);
}

void Campaign::RunInTurn(const Round& round, const Means& means) {
  for (size_t i = 0; i < round.tasks.size(); ++i) {
    const Stopwatch wall;
    const Search search = SearchFor(round, i, means.line);
    if (a_.remeasure && !means.log->Best(search.task)) {
      Note(fmt::format("tiletune: {} has no winner to time again: {}", Describe(search.task),
                       ExplainAbsence(search.task.workload, *means.log)));
      all_succeeded_ = false;
      continue;
    }
    std::optional<SearchResult> result =
        means.log && !a_.remeasure ? Recall(search, means) : std::nullopt;
    if (!result) {
      Announce(round, i, search);
      result = Conduct(search, means);
      means.line.Clear();
    }
    Conclude(round, search, *result, wall.Seconds());
  }
}

void Campaign::RunTogether(const Round& round, const Means& means) {
  const double seconds = round.share_of_time * *a_.total_seconds;
  Note(fmt::format("tuning {} on {} for {}{}", Count(std::ssize(round.tasks), "workload"),
                   device().name, a_.may_end_early ? "up to " : "", FormatSeconds(seconds)));
  std::vector<SharedSearch> searches;
  for (size_t i = 0; i < round.tasks.size(); ++i) {
    const Search search = SearchFor(round, i, means.line);
    LogAliases(search, *means.log);
    if (const auto finished = a_.may_end_early ? Recall(search, means) : std::nullopt) {
      Conclude(round, search, *finished, 0);
      continue;
    }
    const std::optional<Workload> named = AsNamed(round.tasks[i].workload);
    searches.push_back({search, named ? agenda_.counts.at(Spell(*named)) : 1, a_.may_end_early});
  }
  if (searches.empty()) return;
  const std::vector<TimedResult> results =
      TuneTogether(searches, seconds, means.compiler, means.pool, *means.log);
  means.line.Clear();
  for (size_t i = 0; i < results.size(); ++i)
    Conclude(round, searches[i].search, results[i].result, results[i].wall_seconds);
}

std::optional<Workload> Campaign::AsNamed(Workload workload) const {
  if (!agenda_.counts.contains(Spell(workload))) workload = WithPanel(workload, std::nullopt);
  return agenda_.counts.contains(Spell(workload)) ? std::optional(workload) : std::nullopt;
}

Search Campaign::SearchFor(const Round& round, size_t index, ProgressLine& line) const {
  const Task& task = round.tasks[index];
  // Where searches take turns, the line has to say whose it is.
  const std::string subject =
      a_.total_seconds && round.tasks.size() > 1 ? Spell(task.workload) + ": " : "";
  const auto report = [&line, &task, subject](const Progress& progress) {
    line.Update(subject, progress, task.workload->Flops());
  };
  return {task, round.spaces[index], Settings(a_), {a_.trials, a_.seconds}, report};
}

// After an upgrade of LLVM a config may give other code, which has to be checked and timed.
std::optional<SearchResult> Campaign::Recall(const Search& search, const Means& means) const {
  std::optional<SearchResult> finished = FindFinished(search, *means.log);
  if (!finished || !finished->best) return std::nullopt;
  const OrFailure<Program> built =
      means.compiler.Compile(search.task.ToProblem(), finished->best->config);
  const auto* program = std::get_if<Program>(&built);
  if (program == nullptr || HashOf(*program) != finished->best->program_hash) return std::nullopt;
  return finished;
}

void Campaign::Announce(const Round& round, size_t index, const Search& search) const {
  const std::string position =
      round.tasks.size() == 1 ? "" : fmt::format("[{}/{}] ", index + 1, round.tasks.size());
  Note(fmt::format("{}{} {}", position,
                   a_.check_only ? "checking" : (a_.remeasure ? "timing" : "tuning"),
                   Describe(search.task)));
  if (a_.check_only && !a_.trials && !a_.seconds && search.space.Product() > kLongCheckConfigs) {
    Note(fmt::format("  that is {}; --trials or --time checks a random sample",
                     Count(TakeCensus(search.space).size, "config")));
  }
}

// So that the result can be asked for by any of the labels.
void Campaign::LogAliases(const Search& search, Log& log) const {
  for (const Device& alias : devices_.aliases)
    log.BeginRun({search.task.workload, alias, a_.cache}, search.settings);
}

SearchResult Campaign::Conduct(Search search, const Means& means) const {
  const Stopwatch preparing;
  DeviceEvaluator evaluator(search.task, means.compiler, means.pool);
  if (a_.seconds) {
    search.finals_seconds = std::min(search.finals_seconds, kFinalSamplesShare * *a_.seconds);
    *search.budget.seconds -= preparing.Seconds() + (means.log ? search.WholeFinalsSeconds() : 0);
  }
  if (!means.log) return CheckSpace(search, evaluator);
  LogAliases(search, *means.log);
  if (a_.remeasure) return Tuning(search, *means.log).Remeasure(evaluator);
  return Tune(search, evaluator, *means.log);
}

void Campaign::Conclude(const Round& round, const Search& search, const SearchResult& result,
                        double wall_seconds) {
  const bool is_named = !round.is_preliminary && AsNamed(search.task.workload);
  (is_named ? rows_ : added_rows_).push_back(ResultToJson(search.task, result, wall_seconds));
  if (!Summarize(a_, search, result, wall_seconds, is_named && !a_.json)) all_succeeded_ = false;
}

}  // namespace tiletune
