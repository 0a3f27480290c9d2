#include "tuner/api/report.h"

#include "common/files.h"
#include "common/interrupt.h"
#include "tuner/api/output_guard.h"
#include "tuner/api/results.h"
#include "tuner/report/page.h"

namespace tiletune::api {

ReportResult WriteReport(ReportOptions a, const Context& context) {
  const InterruptScope scope(context.cancel);
  const WorkloadList list = ReadWorkloads(a, context);
  const std::vector<Workload> workloads = list.Distinct();
  const std::string file = a.output.empty() ? "report.html" : a.output;
  OutputGuard guard(a.workloads, a);
  guard.ProtectExternalData(list.external_data);
  const auto is_report = [](const std::filesystem::path& path) {
    return IsOwnPage(ReadStart(path, 4096));
  };
  a.output.empty() ? guard.ClaimOwn(file, is_report) : guard.Claim(file, FileKind::kOther);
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
  return {file, std::ssize(digest.tasks), trials};
}

}  // namespace tiletune::api
