#include <filesystem>

#include "common/files.h"
#include "common/text.h"
#include "tuner/cli/commands.h"
#include "tuner/cli/log_files.h"
#include "tuner/cli/output.h"
#include "tuner/cli/output_guard.h"
#include "tuner/cli/workload_list.h"
#include "tuner/report/page.h"

namespace tiletune {
namespace {

bool IsReport(const std::filesystem::path& path) { return IsOwnPage(ReadStart(path, 4096)); }

int WriteReport(const Arguments& a) {
  const std::vector<Workload> workloads = ReadWorkloads(a);
  const std::string file = a.file.empty() ? "report.html" : a.file;
  OutputGuard guard(a);
  a.file.empty() ? guard.ClaimOwn(file, IsReport) : guard.Claim(file, FileKind::kOther);
  RequireLog(a.db);
  const LogDigest digest = DigestLog(Log::ForReading(a.db), workloads);
  if (digest.tasks.empty()) {
    throw JobError("'{}' has nothing to report{}; run tune first", a.db,
                   digest.retired_tasks > 0 ? " but results of another version of the generator"
                   : workloads.empty()      ? ""
                                            : " on these workloads");
  }
  WriteFile(file, WritePage(digest, std::filesystem::path(a.db).filename()));

  int64_t trials = 0;
  for (const TaskDigest& task : digest.tasks) trials += task.trials;
  if (a.json) {
    PrintJson({{"file", file}, {"results", digest.tasks.size()}, {"trials", trials}});
  } else {
    Note(fmt::format("wrote {}: {}, from {}", file, Count(std::ssize(digest.tasks), "result"),
                     Count(trials, "trial")));
  }
  return 0;
}

}  // namespace

Command ReportCommand() {
  return {"report",
          "Write the log as one HTML page that needs no network",
          "report -o report.html",
          {Takes::kOptionalWorkloads, Takes::kOutputFile, Takes::kLog, Takes::kJson},
          WriteReport};
}

}  // namespace tiletune
