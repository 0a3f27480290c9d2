// Finding what is amiss in a log, and making one smaller.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "tuner/log/database.h"

namespace tiletune {

struct Soundness {
  int64_t format = 0;
  int64_t trials = 0;
  // The first few.
  std::vector<std::string> problems;
};

// Reads every page and every row. Damage is a finding here, and no error.
Soundness CheckLog(const std::string& path);

struct Pruned {
  // Those of older generators, with all that is theirs.
  int64_t tasks = 0;
  int64_t trials = 0;
  // The measurements whose raw samples went. Their medians and intervals stay.
  int64_t samples = 0;
};

// Never changes the current generator's best configs. With `keep`, a task that has had its finals
// loses its trials but for so many of the fastest, its leaders and finalists, and those that were
// caught out. A rehearsal only counts. The file does not shrink until it is vacuumed.
Pruned Prune(Database& log, std::optional<int64_t> keep, bool is_rehearsal);

}  // namespace tiletune
