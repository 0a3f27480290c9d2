// The jobs that read and write .ttpkg files, and need no device.
#pragma once

#include "tuner/api/json.h"

namespace tiletune::api {

struct LinkResult {
  int64_t bytes = 0;
  int64_t bytes_before = 0;
  // Each build's model and device.
  std::vector<std::pair<std::string, std::string>> builds;
};

LinkResult LinkPackages(const std::vector<std::string>& files, const std::string& output);

// Its models, targets, tensors, sizes and descriptions.
Json DescribePackage(const std::string& package);

// Its names and descriptions, which are also written to `output`, unless that is empty.
Json ExtractDescriptions(const std::string& package, const std::string& output);

// Takes an edited copy of those from a file.
void ReplaceDescriptions(const std::string& package, const std::string& from,
                         const std::string& output);

}  // namespace tiletune::api
