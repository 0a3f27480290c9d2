// Making a log smaller.
#pragma once

#include <optional>

#include "tuner/log/database.h"

namespace tiletune {

struct Pruned {
  // Those of older generators, with all that is theirs.
  int64_t tasks = 0;
  int64_t trials = 0;
  // The measurements whose raw samples went. Their medians and intervals stay.
  int64_t samples = 0;
};

// Never changes this generator's winners. With `keep`, a task whose finals knew of all its trials
// loses them, but for so many of the fastest, its leaders and finalists, and those caught out.
// The file does not shrink until it is vacuumed.
Pruned Prune(Database& log, std::optional<int64_t> keep);

}  // namespace tiletune
