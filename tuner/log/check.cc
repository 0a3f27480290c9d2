#include "tuner/log/check.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "common/text.h"
#include "tuner/log/open.h"
#include "tuner/log/schema.h"
#include "tuner/log/tables.h"

namespace tiletune {
namespace {

constexpr size_t kMaxProblems = 20;

void FindProblems(const Database& log, const std::function<void(std::string)>& report) {
  log.Query("PRAGMA integrity_check(20)", {}, [&](const SqlRow& row) {
    for (const std::string& line : Split(row.Text("integrity_check"), '\n')) {
      if (line != "ok" && !line.starts_with("***")) report(line);
    }
  });
  FindBrokenReferences(log, report);
  for (const LogTable& table : LogTables()) {
    log.Query(fmt::format("SELECT * FROM {}", table.name), {}, [&](const SqlRow& found) {
      try {
        table.Check(ToRow(found));
      } catch (const UnsoundRow& flaw) {
        report(fmt::format("{} ({})", flaw.what(), found.Text(table.columns[0].name)));
      }
    });
  }
  log.Query(kUntimedComparisons, {0}, [&](const SqlRow& row) {
    report(fmt::format("a comparison lacks its winner's time ({})", row.Text("id")));
  });
}

}  // namespace

Soundness CheckLog(const std::string& path) {
  Soundness soundness;
  try {
    soundness.format = OpenForSalvage(path, Migrations()).Number("PRAGMA user_version");
    const Database log = OpenForReading(path, Migrations());
    FindProblems(log, [&](std::string problem) {
      if (soundness.problems.size() < kMaxProblems &&
          std::ranges::count(soundness.problems, problem) == 0)
        soundness.problems.push_back(std::move(problem));
    });
    soundness.trials = log.Number("SELECT count(*) FROM trial_outcomes");
  } catch (const DamagedLog&) {
    soundness.problems.emplace_back("some of its pages are missing or cannot be read");
  }
  return soundness;
}

}  // namespace tiletune
