#include "tuner/api/model/dims.h"
#include "tuner/api/results.h"
#include "tuner/api/tune.h"
#include "tuner/cli/commands.h"

namespace tiletune::cli {
namespace {

constexpr ptrdiff_t kMaxCausesShown = 5;

std::string_view Explain(Ending ending) {
  switch (ending) {
    case Ending::kBudgetSpent: return "the budget was spent";
    case Ending::kConverged: return "gains stopped";
    case Ending::kAtLimit: return "it is within 3% of the device's peak";
    case Ending::kSpaceExhausted: return "that is the whole space";
    case Ending::kNoneFound: return "no other config that meets the constraints was found";
    case Ending::kHopeless: return "stopped early, as one after another failed";
    case Ending::kNothingToDo:
      return "none was run, as the log has enough; raise --trials to search on";
    case Ending::kRemeasured: return "the winner was timed again";
    case Ending::kWinnerFailed: return "the winner no longer works";
  }
  ReportBug("unknown ending");
}

void PrintSummary(const api::TuneOptions& options, const api::TuneRow& row) {
  const auto& [task, result, wall_seconds, is_named] = row;
  Table table = result.best ? DescribeTime(*result.best) : Table();
  if (result.best && result.best->default_seconds > 0) {
    const double seconds = result.best->default_seconds;
    table.push_back(
        {"gain", fmt::format("{:.2f}x over the default's {}", seconds / result.best->time.seconds,
                             FormatSeconds(seconds))});
  }
  const std::string count =
      options.check_only
          ? Count(result.tally.trials, "config")
          : fmt::format("{}, {} of them new", result.tally.trials, result.new_trials);
  table.push_back(
      {options.check_only ? "checked" : "trials",
       fmt::format("{}, in {:.1f} s: {}", count, wall_seconds, Explain(result.ending))});
  std::vector<std::string> shares;
  for (const auto& [unit, trials] : result.tally.trials_by_unit)
    shares.push_back(fmt::format("{} on {}", trials, unit));
  if (shares.size() > 1) table.push_back({"", Join(shares, ", ")});
  const std::vector<Cause>& causes = result.tally.causes;
  if (causes.empty()) table.push_back({"failures", "none"});
  for (ptrdiff_t i = 0; i < std::min(std::ssize(causes), kMaxCausesShown); ++i) {
    table.push_back(
        {i == 0 ? "failures" : "",
         fmt::format("{} {}, as in {}: {}", causes[i].count, Name(causes[i].failure.fault),
                     causes[i].config, causes[i].failure.detail)});
  }
  if (std::ssize(causes) > kMaxCausesShown) {
    table.push_back({"", fmt::format("and {}, which `tiletune report` lists",
                                     Count(std::ssize(causes) - kMaxCausesShown, "other cause"))});
  }
  const Printing printing;
  fmt::print("{}\n", api::Describe(task));
  PrintTable(table, "  ");
}

// With the options that make it find what has just been tuned.
std::string NextCommand(const api::TuneOptions& options, const api::TuneResult& tuned,
                        const Device& device) {
  const bool compiles = tuned.models.size() == 1;
  std::vector<std::string> words = {"tiletune", "export"};
  if (compiles) {
    words = {"tiletune", "model", "compile", tuned.models[0]};
  } else if (options.shard.count == 1 && !options.imported) {
    words.insert(words.end(), options.workloads.begin(), options.workloads.end());
  } else {
    for (const Workload& workload : tuned.workloads) words.push_back(Spell(workload));
  }
  const auto add = [&](bool is_needed, const std::vector<std::string>& more) {
    if (is_needed) words.insert(words.end(), more.begin(), more.end());
  };
  add(options.any_m && !compiles, {"--any-m"});
  add(true, api::SpellModelOptions(options));
  add(options.max_workspace.has_value(),
      {"--max-workspace", std::to_string(options.max_workspace.value_or(0))});
  add(options.strict_math, {"--strict-math"});
  add(options.fast_math, {"--fast-math"});
  add(true, {"--device", device.name});
  add(device.target.threads > 1 || options.request.threads.has_value(),
      {"--threads", std::to_string(device.target.threads)});
  add(!options.request.isa.empty(), {"--isa", device.target.isa.name});
  add(tuned.models.empty() ? options.cache == "cold" : !options.cache.empty(),
      {"--cache", options.cache});
  add(api::MustBeNamed(options.db), {"--db", options.db});
  const std::string name = tuned.workloads.front()->is_custom() ? "tuned" : "matmul";
  add(!compiles, {"--name", name, "-o", name});
  if (compiles)
    add(true, {"-o", std::filesystem::path(tuned.models[0]).stem().string() + ".ttpkg"});
  std::ranges::transform(words, words.begin(), ShellQuote);
  return fmt::format("To {}: {}", compiles ? "compile" : "export", Join(words, " "));
}

// It prints each result as it comes.
struct TuneConsole final : Console {
  void OnSearchEnd(const api::TuneRow& row) override {
    if (row.is_named && !is_json) PrintSummary(options, row);
  }

  api::TuneOptions options;
  bool is_json = false;
};

}  // namespace

int TuneCommand(Parser& p) {
  TuneConsole console;
  api::TuneOptions& options = console.options;
  console.is_json = p.Parse(opt::ForTune(options));

  const api::TuneResult result = api::Tune(options, console.context());
  if (console.is_json) {
    PrintJson(ToJson(options, result));
  } else if (!options.check_only && !options.remeasure && result.failures.empty()) {
    for (const Device& device : result.devices)
      fmt::print("\n{}\n", NextCommand(options, result, device));
  }
  return result.failures.empty() ? 0 : 1;
}

}  // namespace tiletune::cli
