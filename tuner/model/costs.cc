#include "tuner/model/costs.h"

#include <algorithm>

#include "kernels/gen/map_axes.h"
#include "kernels/gen/term_writer.h"

namespace tiletune::model {
namespace {

// An operation of a map against one at the peak, which is half of a multiply-add and has no load.
constexpr double kOperationEffort = 4;

// How many values it takes throughout the map.
double CountValues(const Term& part) {
  double count = 1;
  for (const Term& inner : Subterms(part)) {
    if (inner.As<Position>() != nullptr) count *= static_cast<double>(ExtentOf(inner));
  }
  return count;
}

}  // namespace

uint64_t TrafficOf(const Map& map) {
  std::map<int, double> bytes_read;
  for (const Term& part : Subterms(map.term)) {
    const auto* read = part.As<Read>();
    if (read == nullptr) continue;
    const double size = TraitsOf(part.element()).bytes;
    double& bytes = bytes_read[read->tensor];
    bytes = std::min(bytes + size * CountValues(part),
                     size * static_cast<double>(ElementCount(read->shape)));
  }
  uint64_t total = ElementCount(map.shape) * TraitsOf(map.term.element()).bytes;
  for (const auto& [tensor, bytes] : bytes_read) total += static_cast<uint64_t>(bytes);
  return total;
}

// A read that is not a vector's takes as long for each lane.
double EffortOf(const Map& map, const Target& target, int64_t threads) {
  const double operations = CountOperations(map);
  if (target.gpu) return kOperationEffort * operations;
  const Map simple = Simplify(map);
  const Walk walk = WalkAlong(simple.term, static_cast<int>(simple.shape.size()) - 1);
  const double gathers =
      SuitsLanes(simple) ? walk.scattered * static_cast<double>(ElementCount(map.shape)) : 0;
  return kOperationEffort * (operations + gathers * target.isa.lanes) * target.threads /
         static_cast<double>(threads);
}

}  // namespace tiletune::model
