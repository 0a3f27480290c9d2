#include "tuner/api/model/dims.h"
#include "tuner/api/results.h"
#include "tuner/api/tune.h"
#include "tuner/cli/commands.h"
#include "tuner/search/strategy.h"

namespace tiletune::cli {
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

// Schedulers count from 0 or from 1, so 0 stands for N.
api::Shard ParseShard(const std::string& text) {
  const std::vector<std::string> parts = Split(Normalize(text), '/');
  const int64_t index = ParseInteger(parts.front()).value_or(-1);
  const int64_t count = ParseInteger(parts.back()).value_or(0);
  if (parts.size() != 2 || count < 1 || index < 0 || index > count) {
    throw InputError("cannot use --shard {}; write I/N, with I from 1 to N (or from 0 to N-1)",
                     text);
  }
  return {(index == 0 ? count : index) - 1, count};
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
  for (size_t i = 0; i < std::min(causes.size(), kMaxCausesShown); ++i) {
    table.push_back(
        {i == 0 ? "failures" : "",
         fmt::format("{} {}, as in {}: {}", causes[i].count, Name(causes[i].failure.fault),
                     causes[i].config, causes[i].failure.detail)});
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
  add(true, api::SpellDims(options));
  add(options.max_workspace.has_value(),
      {"--max-workspace", std::to_string(options.max_workspace.value_or(0))});
  add(options.strict_math, {"--strict-math"});
  add(options.fast_math, {"--fast-math"});
  add(true, {"--device", device.name});
  add(device.target.threads > 1, {"--threads", std::to_string(device.target.threads)});
  add(!options.request.isa.empty(), {"--isa", device.target.isa.name});
  add(tuned.models.empty() ? options.cache == "cold" : !options.cache.empty(),
      {"--cache", options.cache});
  add(options.db != api::kUsualLog, {"--db", options.db});
  add(!compiles, {"--name", "matmul", "-o", "matmul"});
  if (compiles)
    add(true, {"-o", std::filesystem::path(tuned.models[0]).stem().string() + ".ttpkg"});
  std::ranges::transform(words, words.begin(), ShellQuote);
  return fmt::format("To {}: {}", compiles ? "compile" : "export", Join(words, " "));
}

void AddSearch(Parser& p, api::TuneOptions& options) {
  p.Number("--trials", options.trials, 1, 1'000'000'000, "Stop when the log holds N trials");
  p.Quantity("--time", options.seconds, ParseDuration, "30s",
             "Search time for each workload (with neither limit: until gains stop)");
  p.Quantity("--total-time", options.total_seconds, ParseDuration, "30s",
             "Time for all the workloads, spent where it saves the most (for a model, by default "
             "up to 90s)");
  p.Choice("--strategy", options.strategy, StrategyNames(), "How to search (default: auto)");
  p.Number("--seed", options.seed, 0, INT64_MAX, "The search's seed");
  p.Number("--jobs", options.jobs, 1, 1024, "Parallel compiles, on cores that are not being timed");
  p.Option("--shard", "I/N", "Tune only the Ith of N shares of the workloads",
           [&](const std::string& text) { options.shard = ParseShard(text); });
  p.Flag("--check-only", options.check_only, "Check the space; time and log nothing");
  p.Flag("--remeasure", options.remeasure,
         "Only time the logged winners again: those named, or all that the agents can");
  p.Flag("--imported", options.imported, "Also tune the workloads that db import has found");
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
  AddWorkloads(p, options, false);
  AddSearch(p, options);
  AddAnyM(p, options.any_m);
  AddOverrides(p, options);
  AddDevice(p, options);
  AddAgents(p, options);
  AddPatience(p, options);
  console.is_json = p.Parse();

  const api::TuneResult result = api::Tune(options, console.context());
  if (console.is_json) {
    Json answer = {{"results", Json::array()}};
    if (options.any_m) answer["added"] = Json::array();
    for (const api::TuneRow& row : result.rows)
      answer[row.is_named ? "results" : "added"].push_back(ToJson(row));
    PrintJson(answer);
  } else if (!options.check_only && !options.remeasure && result.failures.empty()) {
    for (const Device& device : result.devices)
      fmt::print("\n{}\n", NextCommand(options, result, device));
  }
  return result.failures.empty() ? 0 : 1;
}

}  // namespace tiletune::cli
