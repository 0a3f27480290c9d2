// The log's tables, as merging, exporting and checking see them.
#pragma once

#include <functional>
#include <nlohmann/json_fwd.hpp>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tuner/log/database.h"

namespace tiletune {

// By column, with the NULLs left out.
using Row = nlohmann::ordered_json;

Row ToRow(const SqlRow& row);

class UnsoundRow : public InputError {
  using InputError::InputError;
};

struct Column {
  std::string name;
  // TEXT, INTEGER or REAL.
  std::string type;
  bool is_required = false;
};

struct LogTable {
  std::string_view name;
  // What one of its rows is called.
  std::string_view noun;
  // What an upsert does with a row that both logs have.
  std::string_view on_conflict;
  // Throws InputError if a row of the right types makes no sense.
  void (*check_meaning)(const Row&);
  std::vector<Column> columns;

  // Throws UnsoundRow, naming the column.
  void Check(const Row& row) const;
};

// Each comes after those that it refers to.
std::span<const LogTable> LogTables();

// Reads the whole log.
void FindBrokenReferences(const Database& log, const std::function<void(std::string)>& report);

// The SQL for the ids of the comparisons after rowid ?1 that lack their winner's time.
inline constexpr std::string_view kUntimedComparisons =
    "SELECT id FROM comparisons c WHERE rowid > ?1 AND NOT EXISTS "
    "(SELECT 1 FROM measurements WHERE comparison_id = c.id AND trial_id = c.winner_id)";

}  // namespace tiletune
