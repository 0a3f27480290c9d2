#pragma once

#include <vector>

#include "kernels/space/space.h"
#include "tuner/log/log.h"

namespace tiletune {

// The log's best configs for near shapes and like devices, and then the tiles imported for this
// shape, as points of this space. They only order a search: none is taken for measured.
std::vector<Point> FindHints(const Log& log, const Task& task, const Space& space);

struct Offer {
  std::string config;
  // The workload that it was tuned for.
  std::string source;
};

// The config of the likest of these records, of which there must be one, made valid for the task.
Offer OfferNearest(const Task& task, std::span<const Record> records, const Space& space);

}  // namespace tiletune
