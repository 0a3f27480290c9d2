#include "tuner/cli/tune_summary.h"

#include "common/error.h"
#include "common/text.h"
#include "tuner/cli/terminal.h"

namespace tiletune {
namespace {

constexpr size_t kMaxCausesShown = 5;

std::string_view Explain(Ending ending) {
  switch (ending) {
    case Ending::kBudgetSpent: return "the budget was spent";
    case Ending::kConverged: return "gains stopped";
    case Ending::kAtLimit: return "it is within 3% of the device's peak";
    case Ending::kSpaceExhausted: return "that is the whole space";
    case Ending::kHopeless: return "stopped early, as one after another failed";
    case Ending::kNothingToDo:
      return "none was run, as the log has enough; raise --trials to search on";
    case Ending::kRemeasured: return "the winner was timed again";
    case Ending::kWinnerFailed: return "the winner no longer works";
  }
  ReportBug("unknown ending");
}

void PrintSummary(const Arguments& a, const Task& task, const SearchResult& result,
                  double wall_seconds) {
  Table table = result.best ? DescribeTime(*result.best) : Table();
  if (result.best && result.best->default_seconds > 0) {
    const double seconds = result.best->default_seconds;
    table.push_back(
        {"gain", fmt::format("{:.2f}x over the default's {}", seconds / result.best->time.seconds,
                             FormatSeconds(seconds))});
  }
  const std::string count =
      a.check_only ? Count(result.tally.trials, "config")
                   : fmt::format("{}, {} of them new", result.tally.trials, result.new_trials);
  table.push_back(
      {a.check_only ? "checked" : "trials",
       fmt::format("{}, in {:.1f} s: {}", count, wall_seconds, Explain(result.ending))});
  std::vector<std::string> shares;
  for (const auto& [unit, trials] : result.tally.trials_by_unit)
    shares.push_back(fmt::format("{} on {}", trials, unit));
  if (shares.size() > 1) table.push_back({"", Join(shares, ", ")});
  const std::vector<Cause>& causes = result.tally.causes;
  if (causes.empty()) table.push_back({"failures", "none"});
  for (size_t i = 0; i < std::min(causes.size(), kMaxCausesShown); ++i) {
    table.push_back(
        {i == 0 ? "failures" : "",
         fmt::format("{} {}, as in {}: {}", causes[i].count, Name(causes[i].failure.fault),
                     causes[i].config, causes[i].failure.detail)});
  }
  fmt::print("{}\n", Describe(task));
  PrintTable(table, "  ");
}

void NoteIfOutside(const Space& space, const Record& best) {
  const Config config = ParseConfig(best.config);
  if (space.At(space.Nearest(config)) == config) return;
  Note(
      "the best config is from a search with other --pin or --split; use a new --db to rank this "
      "space alone");
}

// Says why on standard error.
bool HasFailed(const Arguments& a, const Task& task, const SearchResult& result) {
  const std::vector<Cause>& causes = result.tally.causes;
  if (result.ending == Ending::kWinnerFailed) {
    Note(fmt::format("tiletune: the winner for {} no longer works, and has been struck off",
                     Spell(task.workload)));
    return true;
  }
  if (causes.empty() || (result.best && !a.check_only)) return false;
  const Cause& cause = causes.front();
  Note(fmt::format("tiletune: {} for {}; {} of {} ended in {}: {}",
                   a.check_only ? "the check failed" : "no kernel works", Spell(task.workload),
                   cause.count, Count(result.tally.trials, "trial"), Name(cause.failure.fault),
                   cause.failure.detail));
  return true;
}

// With the options that make it find what has just been tuned.
std::string CommandLine(std::vector<std::string> words, const Arguments& a, const Device& device,
                        const std::vector<std::string>& output) {
  for (const auto& [name, extent] : a.dims)
    words.insert(words.end(), {"--dim", fmt::format("{}={}", name, extent)});
  if (a.max_workspace)
    words.insert(words.end(), {"--max-workspace", std::to_string(*a.max_workspace)});
  if (a.strict_math) words.emplace_back("--strict-math");
  if (a.fast_math) words.emplace_back("--fast-math");
  words.insert(words.end(), {"--device", device.name});
  if (device.target.threads > 1) {
    words.insert(words.end(), {"--threads", std::to_string(device.target.threads)});
  }
  if (!a.request.isa.empty())
    words.insert(words.end(), {"--isa", std::string(device.target.isa.name)});
  if (a.layers.empty() ? a.cache != Arguments().cache : a.is_cache_given)
    words.insert(words.end(), {"--cache", a.cache});
  if (a.db != Arguments().db) words.insert(words.end(), {"--db", a.db});
  words.insert(words.end(), output.begin(), output.end());
  std::ranges::transform(words, words.begin(), ShellQuote);
  return Join(words, " ");
}

}  // namespace

Json ResultToJson(const Task& task, const SearchResult& result, double wall_seconds) {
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

bool Summarize(const Arguments& a, const Search& search, const SearchResult& result,
               double wall_seconds, bool prints_result) {
  const Printing printing;
  if (prints_result) PrintSummary(a, search.task, result, wall_seconds);
  if (result.best) {
    WarnIfNoisy(*result.best);
    NoteIfOutside(search.space, *result.best);
    if (result.tally.trials == 1 && result.ending == Ending::kBudgetSpent && !a.trials)
      Warn(fmt::format(
          "there was time only for the default config of {}, and no search; allow more time",
          Spell(search.task.workload)));
  }
  return !HasFailed(a, search.task, result);
}

std::string ExportCommandLine(const Arguments& a, const Device& device,
                              std::span<const Workload> workloads) {
  std::vector<std::string> words = {"tiletune", "export"};
  if (a.shard.count == 1 && !a.imported) {
    words.insert(words.end(), a.workloads.begin(), a.workloads.end());
  } else {
    for (const Workload& workload : workloads) words.push_back(Spell(workload));
  }
  if (a.any_m) words.emplace_back("--any-m");
  return CommandLine(words, a, device, {"--name", "matmul", "-o", "matmul"});
}

std::string CompileCommandLine(const Arguments& a, const Device& device) {
  const std::filesystem::path model = a.layers.begin()->first;
  return CommandLine({"tiletune", "model", "compile", model}, a, device,
                     {"-o", model.stem().string() + ".ttpkg"});
}

}  // namespace tiletune
