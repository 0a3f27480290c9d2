// What a step is thought to cost, where nothing has timed it.
#pragma once

#include "tuner/model/graph/graph.h"

namespace tiletune::model {

// As CountOperations, but what neighbours work out together is counted once.
double FlopsOf(const Map& map);

// What its operations are roughly in proportion to, as its sizes change.
Size WorkOf(const Map& map);

// The bytes that it writes, and those that it reads, each counted once.
Size TrafficOf(const Map& map);
// The same for a KernelCall.
Size TrafficOf(const Graph& graph, const Value& step);

// As package.fbs has it, when so many threads share the work.
double EffortOf(const Map& map, const Target& target, int64_t threads);

}  // namespace tiletune::model
