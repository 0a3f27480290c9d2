#pragma once

#include "tuner/api/json.h"
#include "tuner/api/workload_list.h"
#include "tuner/export/contents.h"

namespace tiletune::api {

struct ExportOptions : WorkloadOptions, SeveralDevices {
  std::string name;
  std::string folder;
  std::string abi;
  std::optional<std::string> config;
  bool require_tuned = false;
  bool any_m = false;
};

struct ExportResult {
  Contents contents;
  std::vector<std::string> files;
  // As in NAME.json.
  std::string manifest;
};

// Writes the best kernels as a C library, or for a GPU as a package.
ExportResult Export(ExportOptions options, const Context& context);
Json ToJson(const ExportResult& result);

}  // namespace tiletune::api
