// What tuning has decided for whole models.
#pragma once

#include <map>

#include "tuner/log/log.h"

namespace tiletune {

struct GraphOnDevice {
  // A hash.
  std::string graph;
  Device device;
};

struct DecisionRecord {
  // The file's name.
  std::string model;
  // Options, by site.
  std::map<std::string, std::string> answers;
  double seconds = 0;
  double untuned_seconds = 0;
};

void AppendDecisions(Log& log, const GraphOnDevice& key, const DecisionRecord& record);

// The latest, or none.
std::map<std::string, std::string> FindAnswers(const Log& log, const GraphOnDevice& key);

}  // namespace tiletune
