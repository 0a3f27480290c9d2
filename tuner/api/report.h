#pragma once

#include "tuner/api/json.h"
#include "tuner/api/workload_list.h"

namespace tiletune::api {

struct ReportOptions : WorkloadOptions {
  // By default report.html, which then replaces only an earlier report.
  std::string output;
};

struct ReportResult {
  std::string file;
  int64_t results = 0;
  int64_t trials = 0;
};

// Writes the log, or these workloads of it, as one HTML page.
ReportResult WriteReport(ReportOptions options, const Context& context);
Json ToJson(const ReportResult& result);

}  // namespace tiletune::api
