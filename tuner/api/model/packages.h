// The jobs that read and write .ttpkg files, and need no device.
#pragma once

#include "proto/model_package.h"
#include "tuner/api/json.h"

namespace tiletune::api {

struct LinkOptions {
  std::vector<std::string> files;
  std::string output;
};

struct LinkResult {
  int64_t bytes = 0;
  int64_t bytes_before = 0;
  // Each build's model and device.
  std::vector<std::pair<std::string, std::string>> builds;
};

LinkResult LinkPackages(const LinkOptions& options);
Json ToJson(const LinkOptions& options, const LinkResult& result);

// Its models, targets, tensors, sizes and descriptions.
Json DescribePackage(const std::string& package);
// One of those models, without its targets.
Json DescribeInterface(const PackagedModel& build);

struct DescribeOptions {
  std::string package;
  std::string from;
  std::string output;
};

// Its names and descriptions, which are also written to any `output`.
Json ExtractDescriptions(const DescribeOptions& options);

// Takes an edited copy of those from a file. Returns the file that it has written, by default the
// package itself.
std::string ReplaceDescriptions(const DescribeOptions& options);

}  // namespace tiletune::api
