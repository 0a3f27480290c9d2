// Reading JSON Lines into a log.
#pragma once

#include <map>
#include <span>
#include <string>

#include "tuner/log/merge.h"

namespace tiletune {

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
