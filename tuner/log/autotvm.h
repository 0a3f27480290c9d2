// Reads AutoTVM's logs, formats 0.1 and 0.2, for their dense shapes and their tiles.
#pragma once

#include <nlohmann/json_fwd.hpp>
#include <string>
#include <variant>
#include <vector>

#include "kernels/ops/operation.h"
#include "kernels/space/config.h"

namespace tiletune {

struct AutoTvmRecord {
  Workload workload;
  // Some of our splits, each with its innermost factor. Empty if the trial failed.
  Config tiles;
  double seconds = 0;
  // What did not carry over.
  std::vector<std::string> caveats;
};

struct Skip {
  std::string reason;
  // Whether the line is AutoTVM's at all.
  bool is_record = true;
};

// The line may be any JSON, or a discarded value.
std::variant<AutoTvmRecord, Skip> ReadAutoTvmLine(const nlohmann::ordered_json& line);

}  // namespace tiletune
