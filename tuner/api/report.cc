#include "tuner/api/report.h"

#include "common/files.h"
#include "common/interrupt.h"
#include "tuner/api/output_guard.h"
#include "tuner/api/results.h"
#include "tuner/report/page.h"
#include "tuner/report/sources.h"

namespace tiletune::api {

ReportResult WriteReport(ReportOptions options, const Context& context) {
  const InterruptScope scope(context.cancel);
  const WorkloadList list = ReadWorkloads(options, context);
  const std::vector<Workload> workloads = list.Distinct();
  const std::string file = options.output.empty() ? "report.html" : options.output;
  OutputGuard guard(options.workloads, options);
  guard.ProtectExternalData(list.external_data);
  const auto is_report = [](const std::filesystem::path& path) {
    return IsOwnPage(ReadStart(path, 4096));
  };
  options.output.empty() ? guard.ClaimOwn(file, is_report) : guard.Claim(file, FileKind::kOther);
  RequireLog(options.db);
  const Log log = Log::ForReading(options.db);
  LogDigest digest = DigestLog(log, workloads);
  NameLayers(workloads.empty() ? log.LayerLists() : list.layer_lists, digest);
  if (digest.tasks.empty()) {
    throw JobError("'{}' has nothing to report{}; run tune first", options.db,
                   digest.retired_tasks > 0 ? " but results of another version of the generator"
                   : workloads.empty()      ? ""
                                            : " on these workloads");
  }
  WriteFile(file, WritePage(digest, std::filesystem::path(options.db).filename()));

  int64_t trials = 0;
  for (const TaskDigest& task : digest.tasks) trials += task.trials;
  return {file, std::ssize(digest.tasks), trials};
}

Json ToJson(const ReportResult& result) {
  return {{"file", result.file}, {"results", result.results}, {"trials", result.trials}};
}

}  // namespace tiletune::api
