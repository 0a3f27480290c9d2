// The upkeep of a log.

#include "tuner/api/log_upkeep.h"
#include "tuner/cli/commands.h"
#include "tuner/log/schema.h"

namespace tiletune::cli {
namespace {

// The log, and whether to print JSON.
std::pair<std::string, bool> ParseWithLog(Parser& p, opt::OptionList list = {}) {
  std::string db = api::DefaultLog();
  const bool json = p.Parse(list.Add(opt::LogOption(db)));
  return {db, json};
}

Json ToJson(const MergeResult& result) {
  Json changed;
  for (const auto& [noun, count] : result.changed) changed[noun + "s"] = count;
  return {{"changed", changed}, {"unsettled", result.unsettled_tasks}};
}

void PrintChanges(const std::string& db, const MergeResult& result) {
  std::vector<std::string> changes;
  for (const LogTable& table : LogTables()) {
    const int64_t count = result.changed.at(std::string(table.noun));
    if (count > 0) changes.push_back(Count(count, table.noun));
  }
  PrintTable({{db + ":", changes.empty() ? "nothing is new" : "took in " + Join(changes, ", ")}});
  if (result.unsettled_tasks == 0) return;
  Note(
      fmt::format("the finals of {} did not see all of the trials. The latest stand until tune is "
                  "run again, which races the winners",
                  Count(result.unsettled_tasks, "result")));
}

void PrintCounts(const std::string& title, const std::map<std::string, int64_t>& lines) {
  if (lines.empty()) return;
  Table table;
  for (const auto& [subject, count] : lines) table.push_back({Count(count, "line"), subject});
  fmt::print("\n{}:\n", title);
  PrintTable(table, "  ");
}

}  // namespace

int DbCheckCommand(Parser& p) {
  const auto [db, json] = ParseWithLog(p);

  const Soundness found = api::Inspect(db);
  if (json) {
    PrintJson({{"ok", found.problems.empty()},
               {"format", found.format},
               {"trials", found.trials},
               {"problems", found.problems}});
  } else if (found.problems.empty()) {
    PrintTable({{db + ":", fmt::format("sound, with {} in format {}", Count(found.trials, "trial"),
                                       found.format)}});
  } else {
    for (const std::string& problem : found.problems) PrintTable({{db + ":", problem}});
  }
  if (found.problems.empty()) return 0;
  Note(fmt::format("tiletune: the log is damaged; {}", SalvageAdvice(db)));
  return 1;
}

int DbMergeCommand(Parser& p) {
  std::vector<std::string> files;
  bool salvage = false;
  opt::OptionList list;
  list.List("file", files, "", "The logs to add").Required();
  list.Flag("--salvage", salvage, "Take whatever can still be read from damaged logs");
  const auto [db, json] = ParseWithLog(p, list);

  const MergeResult result = api::Merge(db, files, salvage);
  if (json) {
    Json summary = ToJson(result);
    summary.update({{"unusable_rows", result.unusable_rows}, {"gaps", result.gaps}});
    PrintJson(summary);
  } else {
    PrintChanges(db, result);
  }
  if (result.gaps + result.unusable_rows == 0) return 0;
  Warn(fmt::format("left behind: {} that could not be read, and {} that could not be used",
                   Count(result.gaps, "gap"), Count(result.unusable_rows, "row")));
  Note(fmt::format(
      "a trial is lost with the record of its device or workload. To bring those back, tune "
      "the same workloads with --trials 1 --db {}, and salvage again",
      ShellQuote(db)));
  return result.changed.at("trial") > 0 ? 0 : 1;
}

int DbExportCommand(Parser& p) {
  std::string file;
  const auto [db, json] = ParseWithLog(p, opt::OutputOption(file));

  if (json && file.empty()) throw InputError("--json prints only a summary; add -o FILE");
  if (file.empty()) {
    api::ExportLog(db, [](std::string_view piece) { fmt::print("{}", piece); });
    return 0;
  }
  const int64_t lines = api::ExportLog(db, file);
  if (json) {
    PrintJson({{"file", file}, {"lines", lines}});
  } else {
    Note(fmt::format("wrote {}: {}", file, Count(lines, "line")));
  }
  return 0;
}

int DbImportCommand(Parser& p) {
  std::vector<std::string> files;
  const auto [db, json] =
      ParseWithLog(p, opt::OptionList().List("file", files, "", "The files to read").Required());

  const ImportResult result = api::Import(db, files);
  if (json) {
    Json summary = ToJson(result.merged);
    summary.update(
        {{"workloads", Json::array()}, {"caveats", result.caveats}, {"skipped", result.skipped}});
    for (const auto& [workload, lines] : result.workloads) summary["workloads"].push_back(workload);
    PrintJson(summary);
    return 0;
  }
  PrintChanges(db, result.merged);
  PrintCounts("Workloads to tune", result.workloads);
  PrintCounts("Of those", result.caveats);
  PrintCounts("Skipped", result.skipped);
  if (!result.workloads.empty()) {
    fmt::print("\nTo tune them: tiletune tune --imported{}\n",
               api::MustBeNamed(db) ? " --db " + ShellQuote(db) : "");
  }
  return 0;
}

int DbPruneCommand(Parser& p) {
  std::optional<int64_t> keep;
  bool dry_run = false;
  opt::OptionList list;
  list.Number("--keep", keep, 0, INT64_MAX,
              "Keep only the N fastest trials and the finalists of each search");
  list.Flag("--dry-run", dry_run, "Only say what would be removed");
  const auto [db, json] = ParseWithLog(p, list);

  const auto [pruned, before, after] = api::PruneLog(db, keep, dry_run);
  if (json) {
    PrintJson({{"tasks", pruned.tasks},
               {"trials", pruned.trials},
               {"samples", pruned.samples},
               {"bytes_before", before},
               {"bytes_after", after}});
    return 0;
  }
  PrintTable(
      {{db + ":", fmt::format("{} {} of older generators, {} in all, and the raw samples of {}",
                              dry_run ? "would remove" : "removed", Count(pruned.tasks, "result"),
                              Count(pruned.trials, "trial"), Count(pruned.samples, "measurement"))},
       {"", dry_run ? "nothing is changed"
                    : fmt::format("from {} to {}", FormatSize(before), FormatSize(after))}});
  return 0;
}

}  // namespace tiletune::cli
