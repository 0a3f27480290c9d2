#include <filesystem>

#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/log_files.h"
#include "tuner/cli/output.h"
#include "tuner/cli/output_guard.h"
#include "tuner/log/check.h"
#include "tuner/log/export_lines.h"
#include "tuner/log/import_lines.h"
#include "tuner/log/open.h"
#include "tuner/log/prune.h"
#include "tuner/log/schema.h"

namespace tiletune {
namespace {

Json ToJson(const MergeResult& result) {
  Json changed;
  for (const auto& [noun, count] : result.changed) changed[noun + "s"] = count;
  return {{"changed", changed}, {"unsettled", result.unsettled_tasks}};
}

void PrintChanges(const Arguments& a, const MergeResult& result) {
  std::vector<std::string> changes;
  for (const LogTable& table : LogTables()) {
    const int64_t count = result.changed.at(std::string(table.noun));
    if (count > 0) changes.push_back(Count(count, table.noun));
  }
  PrintTable({{a.db + ":", changes.empty() ? "nothing is new" : "took in " + Join(changes, ", ")}});
  if (result.unsettled_tasks == 0) return;
  Note(
      fmt::format("the finals of {} did not see all of the trials. The latest stand until tune is "
                  "run again, which races the winners",
                  Count(result.unsettled_tasks, "result")));
}

int Check(const Arguments& a) {
  RequireLog(a.db);
  const Soundness found = CheckLog(a.db);
  if (a.json) {
    PrintJson({{"ok", found.problems.empty()},
               {"format", found.format},
               {"trials", found.trials},
               {"problems", found.problems}});
  } else if (found.problems.empty()) {
    PrintTable({{a.db + ":", fmt::format("sound, with {} in format {}",
                                         Count(found.trials, "trial"), found.format)}});
  } else {
    for (const std::string& problem : found.problems) PrintTable({{a.db + ":", problem}});
  }
  if (found.problems.empty()) return 0;
  Note(fmt::format("tiletune: the log is damaged; {}", SalvageAdvice(a.db)));
  return 1;
}

int Merge(const Arguments& a) {
  for (const std::string& file : a.files) {
    RequireLog(file);
    if (!IsDatabase(file))
      throw InputError("'{}' is not a tiletune log; for JSON Lines, use db import", file);
  }
  Database log = OpenForWriting(a.db, Migrations());
  const MergeResult result = a.salvage ? SalvageLogs(log, a.files) : MergeLogs(log, a.files);
  if (a.json) {
    Json summary = ToJson(result);
    summary.update({{"unusable_rows", result.unusable_rows}, {"gaps", result.gaps}});
    PrintJson(summary);
  } else {
    PrintChanges(a, result);
  }
  if (result.gaps + result.unusable_rows == 0) return 0;
  Warn(fmt::format("left behind: {} that could not be read, and {} that could not be used",
                   Count(result.gaps, "gap"), Count(result.unusable_rows, "row")));
  Note(fmt::format(
      "a trial is lost with the record of its device or workload. To bring those back, tune "
      "the same workloads with --trials 1 --db {}, and salvage again",
      ShellQuote(a.db)));
  return result.changed.at("trial") > 0 ? 0 : 1;
}

int Export(const Arguments& a) {
  if (a.json && a.file.empty()) throw InputError("--json prints only a summary; add -o FILE");
  RequireLog(a.db);
  OutputGuard(a).Claim(a.file, FileKind::kOther);
  const Database log = OpenForReading(a.db, Migrations());
  if (a.file.empty()) {
    ExportLines(log, [](std::string_view piece) { fmt::print("{}", piece); });
    return 0;
  }
  int64_t lines = 0;
  FileUpdate update;
  update.AddInPieces(a.file, [&](const Sink& write) { lines = ExportLines(log, write); });
  update.Commit();
  if (a.json) {
    PrintJson({{"file", a.file}, {"lines", lines}});
  } else {
    Note(fmt::format("wrote {}: {}", a.file, Count(lines, "line")));
  }
  return 0;
}

void PrintCounts(const std::string& title, const std::map<std::string, int64_t>& lines) {
  if (lines.empty()) return;
  Table table;
  for (const auto& [subject, count] : lines) table.push_back({Count(count, "line"), subject});
  fmt::print("\n{}:\n", title);
  PrintTable(table, "  ");
}

int Import(const Arguments& a) {
  for (const std::string& file : a.files) {
    std::error_code ignored;
    if (!std::filesystem::exists(file, ignored))
      throw InputError("there is no file '{}'; check the path", file);
    if (IsDatabase(file)) throw InputError("'{}' is a database; for a log, use db merge", file);
  }
  Database log = OpenForWriting(a.db, Migrations());
  const ImportResult result = ImportLines(log, a.files);
  if (a.json) {
    Json summary = ToJson(result.merged);
    summary.update(
        {{"workloads", Json::array()}, {"caveats", result.caveats}, {"skipped", result.skipped}});
    for (const auto& [workload, lines] : result.workloads) summary["workloads"].push_back(workload);
    PrintJson(summary);
    return 0;
  }
  PrintChanges(a, result.merged);
  PrintCounts("Workloads to tune", result.workloads);
  PrintCounts("Of those", result.caveats);
  PrintCounts("Skipped", result.skipped);
  if (!result.workloads.empty()) {
    fmt::print("\nTo tune them: tiletune tune --imported{}\n",
               a.db == Arguments().db ? "" : " --db " + ShellQuote(a.db));
  }
  return 0;
}

int PruneLog(const Arguments& a) {
  RequireLog(a.db);
  const uintmax_t before = std::filesystem::file_size(a.db);
  Pruned pruned;
  {
    Database log = a.dry_run ? OpenForReading(a.db, Migrations()).CopyToMemory()
                             : OpenForWriting(a.db, Migrations());
    pruned = Prune(log, a.keep);
    if (!a.dry_run) log.Execute("VACUUM");
  }
  const uintmax_t after = std::filesystem::file_size(a.db);
  if (a.json) {
    PrintJson({{"tasks", pruned.tasks},
               {"trials", pruned.trials},
               {"samples", pruned.samples},
               {"bytes_before", before},
               {"bytes_after", after}});
    return 0;
  }
  PrintTable(
      {{a.db + ":",
        fmt::format("{} {} of older generators, {} in all, and the raw samples of {}",
                    a.dry_run ? "would remove" : "removed", Count(pruned.tasks, "result"),
                    Count(pruned.trials, "trial"), Count(pruned.samples, "measurement"))},
       {"", a.dry_run ? "nothing is changed"
                      : fmt::format("from {} to {}", FormatBytes(static_cast<double>(before)),
                                    FormatBytes(static_cast<double>(after)))}});
  return 0;
}

}  // namespace

std::vector<Command> DbCommands() {
  return {{"db", "Look after the log: check, merge, export, import, prune", "db check"},
          {"db check",
           "Read the whole log, and exit 1 if any of it is damaged",
           "db check --db team.db",
           {Takes::kLog, Takes::kJson},
           Check},
          {"db merge",
           "Add other logs to this one, all or none",
           "db merge shard-*.db --db team.db",
           {Takes::kFiles, Takes::kSalvage, Takes::kLog, Takes::kJson},
           Merge},
          {"db export",
           "Write the log as JSON Lines, for version control",
           "db export -o tuning.jsonl",
           {Takes::kOutputFile, Takes::kLog, Takes::kJson},
           Export},
          {"db import",
           "Add files from db export, or the shapes and tiles of AutoTVM's logs",
           "db import tuning.jsonl",
           {Takes::kFiles, Takes::kLog, Takes::kJson},
           Import},
          {"db prune",
           "Remove older generators' results and the duels' raw samples; the best configs stay",
           "db prune --keep 20 --dry-run",
           {Takes::kPruning, Takes::kLog, Takes::kJson},
           PruneLog}};
}

}  // namespace tiletune
