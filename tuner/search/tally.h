#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "tuner/log/records.h"

namespace tiletune {

// Failures that differ only in their numbers have one cause, and the same key.
std::string CauseKey(const Failure& failure);

struct Cause {
  int64_t count = 0;
  // The first of them.
  std::string config;
  Failure failure;
};

struct Tally {
  int64_t trials = 0;
  std::map<Fault, int64_t> failures;
  std::map<std::string, int64_t> trials_by_unit;
  // The commonest first.
  std::vector<Cause> causes;
};

Tally TallyUp(std::span<const Trial> trials);

}  // namespace tiletune
