// Finding what is amiss in a log.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

namespace tiletune {

struct Soundness {
  int64_t format = 0;
  int64_t trials = 0;
  // The first few.
  std::vector<std::string> problems;
};

// Reads every page and every row. Damage is a finding here, and no error.
Soundness CheckLog(const std::string& path);

}  // namespace tiletune
