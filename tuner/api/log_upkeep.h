// The jobs that look after a log.
#pragma once

#include "common/files.h"
#include "tuner/log/check.h"
#include "tuner/log/import_lines.h"
#include "tuner/log/prune.h"

namespace tiletune::api {

Soundness Inspect(const std::string& db);

// With `salvage`, it takes whatever is sound from damaged logs.
MergeResult Merge(const std::string& db, const std::vector<std::string>& logs, bool salvage);

// From JSON Lines: our own, or AutoTVM's.
ImportResult Import(const std::string& db, const std::vector<std::string>& files);

// As JSON Lines. These return how many.
int64_t ExportLog(const std::string& db, const Sink& write);
int64_t ExportLog(const std::string& db, const std::string& file);

struct PruneResult {
  Pruned removed;
  int64_t bytes_before = 0;
  int64_t bytes_after = 0;
};

// `keep` is how many of each search's fastest trials stay, beside its finalists.
PruneResult PruneLog(const std::string& db, std::optional<int64_t> keep, bool is_dry_run);

}  // namespace tiletune::api
