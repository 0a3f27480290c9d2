#include "tuner/api/log_upkeep.h"

#include "tuner/api/output_guard.h"
#include "tuner/api/results.h"
#include "tuner/log/export_lines.h"
#include "tuner/log/open.h"
#include "tuner/log/schema.h"

namespace tiletune::api {

Soundness Inspect(const std::string& db) {
  RequireLog(db);
  return CheckLog(db);
}

MergeResult Merge(const std::string& db, const std::vector<std::string>& logs, bool salvage) {
  for (const std::string& file : logs) {
    RequireLog(file);
    if (!IsDatabase(file))
      throw InputError("'{}' is not a tiletune log; for JSON Lines, use db import", file);
  }
  Database log = OpenForWriting(db, Migrations());
  return salvage ? SalvageLogs(log, logs) : MergeLogs(log, logs);
}

ImportResult Import(const std::string& db, const std::vector<std::string>& files) {
  for (const std::string& file : files) {
    std::error_code ignored;
    if (!std::filesystem::exists(file, ignored))
      throw InputError("there is no file '{}'; check the path", file);
    if (IsDatabase(file)) throw InputError("'{}' is a database; for a log, use db merge", file);
  }
  Database log = OpenForWriting(db, Migrations());
  return ImportLines(log, files);
}

int64_t ExportLog(const std::string& db, const Sink& write) {
  RequireLog(db);
  return ExportLines(OpenForReading(db, Migrations()), write);
}

int64_t ExportLog(const std::string& db, const std::string& file) {
  RequireLog(db);
  OutputGuard({}, {.db = db}).Claim(file, FileKind::kOther);
  int64_t lines = 0;
  FileUpdate update;
  update.AddInPieces(file, [&](const Sink& write) { lines = ExportLog(db, write); });
  update.Commit();
  return lines;
}

PruneResult PruneLog(const std::string& db, std::optional<int64_t> keep, bool is_dry_run) {
  RequireLog(db);
  const auto bytes = [&] { return static_cast<int64_t>(std::filesystem::file_size(db)); };
  PruneResult result{.bytes_before = bytes()};
  {
    Database log = is_dry_run ? OpenForReading(db, Migrations()).CopyToMemory()
                              : OpenForWriting(db, Migrations());
    result.removed = Prune(log, keep);
    if (!is_dry_run) log.Execute("VACUUM");
  }
  result.bytes_after = bytes();
  return result;
}

}  // namespace tiletune::api
