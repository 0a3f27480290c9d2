// The upkeep of a log, which tuner/log does.

#include "tuner/api/output_guard.h"
#include "tuner/api/results.h"
#include "tuner/cli/commands.h"
#include "tuner/log/check.h"
#include "tuner/log/export_lines.h"
#include "tuner/log/import_lines.h"
#include "tuner/log/open.h"
#include "tuner/log/prune.h"
#include "tuner/log/schema.h"

namespace tiletune::cli {
namespace {

// The log, and whether to print JSON.
std::pair<std::string, bool> ParseWithLog(Parser& p) {
  std::string db = api::DefaultLog();
  AddLog(p, db);
  const bool json = p.Parse();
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

  api::RequireLog(db);
  const Soundness found = CheckLog(db);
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
  p.List("file", files, "", "The files to read").Required();
  bool salvage = false;
  p.Flag("--salvage", salvage, "Take whatever is sound from damaged logs");
  const auto [db, json] = ParseWithLog(p);

  for (const std::string& file : files) {
    api::RequireLog(file);
    if (!IsDatabase(file))
      throw InputError("'{}' is not a tiletune log; for JSON Lines, use db import", file);
  }
  Database log = OpenForWriting(db, Migrations());
  const MergeResult result = salvage ? SalvageLogs(log, files) : MergeLogs(log, files);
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
  AddOutput(p, file);
  const auto [db, json] = ParseWithLog(p);

  if (json && file.empty()) throw InputError("--json prints only a summary; add -o FILE");
  api::RequireLog(db);
  api::OutputGuard({}, {.db = db}).Claim(file, api::FileKind::kOther);
  const Database log = OpenForReading(db, Migrations());
  if (file.empty()) {
    ExportLines(log, [](std::string_view piece) { fmt::print("{}", piece); });
    return 0;
  }
  int64_t lines = 0;
  FileUpdate update;
  update.AddInPieces(file, [&](const Sink& write) { lines = ExportLines(log, write); });
  update.Commit();
  if (json) {
    PrintJson({{"file", file}, {"lines", lines}});
  } else {
    Note(fmt::format("wrote {}: {}", file, Count(lines, "line")));
  }
  return 0;
}

int DbImportCommand(Parser& p) {
  std::vector<std::string> files;
  p.List("file", files, "", "The files to read").Required();
  const auto [db, json] = ParseWithLog(p);

  for (const std::string& file : files) {
    std::error_code ignored;
    if (!std::filesystem::exists(file, ignored))
      throw InputError("there is no file '{}'; check the path", file);
    if (IsDatabase(file)) throw InputError("'{}' is a database; for a log, use db merge", file);
  }
  Database log = OpenForWriting(db, Migrations());
  const ImportResult result = ImportLines(log, files);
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
               db == api::kUsualLog ? "" : " --db " + ShellQuote(db));
  }
  return 0;
}

int DbPruneCommand(Parser& p) {
  std::optional<int64_t> keep;
  bool dry_run = false;
  p.Number("--keep", keep, 0, INT64_MAX,
           "Also remove each search's trials but for its N fastest and its finalists");
  p.Flag("--dry-run", dry_run, "Only say what would be removed");
  const auto [db, json] = ParseWithLog(p);

  api::RequireLog(db);
  const auto before = static_cast<int64_t>(std::filesystem::file_size(db));
  Pruned pruned;
  {
    Database log = dry_run ? OpenForReading(db, Migrations()).CopyToMemory()
                           : OpenForWriting(db, Migrations());
    pruned = Prune(log, keep);
    if (!dry_run) log.Execute("VACUUM");
  }
  const auto after = static_cast<int64_t>(std::filesystem::file_size(db));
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
