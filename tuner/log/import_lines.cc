#include "tuner/log/import_lines.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/interrupt.h"
#include "common/json.h"
#include "common/text_file.h"
#include "tuner/log/autotvm.h"
#include "tuner/log/export_lines.h"

namespace tiletune {
namespace {

const LogTable* TableOf(std::string_view noun) {
  const auto found = std::ranges::find(LogTables(), noun, &LogTable::noun);
  return found == LogTables().end() ? nullptr : &*found;
}

// Discarded if it is not JSON.
Row Parse(std::string_view line) {
  const auto is_shallow = [](int depth, Row::parse_event_t /*event*/, Row& /*value*/) {
    return depth <= kDeepestJson;
  };
  return Row::parse(line, is_shallow, /*allow_exceptions=*/false);
}

// Returns whether the line is one of ours.
bool TakeOwnLine(const Row& line, const AddRow& add) {
  if (!line.is_object() || line.size() != 1) return false;
  if (const LogTable* table = TableOf(line.begin().key())) {
    add(*table, line.front());
    return true;
  }
  if (line.begin().key() != kFormatKey) return false;
  if (line.front() <= kLinesFormat) return true;
  throw InputError("it is from a newer tiletune (format {}); upgrade tiletune",
                   line.front().dump());
}

void TakeAutoTvmRecord(const AutoTvmRecord& record, const AddRow& add, ImportResult& result) {
  Row lead = {{"workload", Spell(record.workload)}, {"config", Spell(record.tiles)}};
  if (!record.tiles.empty()) lead["their_seconds"] = record.seconds;
  add(*TableOf("lead"), lead);
  ++result.workloads[Spell(record.workload)];
  for (const std::string& caveat : record.caveats) ++result.caveats[caveat];
}

void ImportFile(const std::string& path, const AddRow& add, ImportResult& result) {
  bool is_ours = false;
  bool is_theirs = false;
  int64_t first_stray = 0;
  ForEachLine(path, [&](int64_t number, std::string_view text) {
    ThrowIfInterrupted();
    if (text.starts_with('#')) return;
    const Row line = Parse(text);
    try {
      if (TakeOwnLine(line, add)) {
        is_ours = true;
      } else if (const auto read = ReadAutoTvmLine(line);
                 const auto* why = std::get_if<Skip>(&read)) {
        ++result.skipped[why->reason];
        is_theirs = is_theirs || why->is_record;
        if (!why->is_record && first_stray == 0) first_stray = number;
      } else {
        TakeAutoTvmRecord(std::get<AutoTvmRecord>(read), add, result);
        is_theirs = true;
      }
    } catch (const UnsoundRow& flaw) {
      throw InputError("'{}', line {}: {}; correct the line", path, number, flaw.what());
    } catch (const InputError& error) {
      throw InputError("'{}', line {}: {}", path, number, error.what());
    }
  });
  if (is_ours && first_stray > 0) {
    throw InputError(
        "'{}', line {}: this is not a record, as in a file that was cut short or has a "
        "merge's conflict marks; correct the line or remove it",
        path, first_stray);
  }
  if (!is_ours && !is_theirs)
    throw InputError("'{}' has no records; give a file from db export, or a log of AutoTVM's",
                     path);
}

}  // namespace

ImportResult ImportLines(Database& log, std::span<const std::string> paths) {
  ImportResult result;
  result.merged = MergeRows(log, [&](const AddRow& add) {
    for (const std::string& path : paths) ImportFile(path, add, result);
  });
  return result;
}

}  // namespace tiletune
