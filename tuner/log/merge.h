// Adding other logs' records to a log. Ids are hashes or random, so a record that is there already
// is known, and adding it again changes nothing.
#pragma once

#include <functional>
#include <map>
#include <span>
#include <string>

#include "tuner/log/tables.h"

namespace tiletune {

struct MergeResult {
  // The rows that were added or changed, by their noun.
  std::map<std::string, int64_t> changed;
  // Rows that could be read but not used, and the places where none could be read.
  int64_t unusable_rows = 0;
  int64_t gaps = 0;
  // Tasks that now have trials which their latest finals did not know of.
  int64_t unsettled_tasks = 0;
};

// Checks the row and takes it in. Throws UnsoundRow.
using AddRow = std::function<void(const LogTable&, const Row&)>;

// Takes in all that `feed` adds, or nothing if it throws. The rows may come in any order.
MergeResult MergeRows(Database& log, const std::function<void(const AddRow&)>& feed);

// All of the logs or none.
MergeResult MergeLogs(Database& log, std::span<const std::string> paths);

// Whatever is sound in logs that are damaged.
MergeResult SalvageLogs(Database& log, std::span<const std::string> paths);

}  // namespace tiletune
