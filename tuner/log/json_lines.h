// A log as text: one JSON object a line, each a row under its noun.
#pragma once

#include <map>
#include <span>
#include <string>

#include "common/files.h"
#include "tuner/log/merge.h"

namespace tiletune {

// A task's lines stand together, oldest first, so that new work is an insertion in one place.
// Returns the number of lines.
int64_t ExportLines(const Database& log, const Sink& write);

struct ImportResult {
  MergeResult merged;
  // Of AutoTVM's lines: how many name each workload, and the rest by reason.
  std::map<std::string, int64_t> workloads;
  std::map<std::string, int64_t> skipped;
  // Those among the first that were used only in part, or loosely, by reason.
  std::map<std::string, int64_t> caveats;
};

// Each file is our own export, which must be sound throughout, or a log of AutoTVM's.
// All of them are taken in, or none.
ImportResult ImportLines(Database& log, std::span<const std::string> paths);

}  // namespace tiletune
