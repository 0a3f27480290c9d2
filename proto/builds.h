// tables/ranking.h for C++.
#pragma once

#include "proto/model_package.h"
#include "proto/tables/failure.h"
#include "proto/tables/ranking.h"

namespace tiletune {

// Those of the kind that can run, the best first. Throws InputError, with each one's reason, if
// there is none. Any `reasons` get those of the others.
std::vector<PackagedModel> RankBuilds(std::vector<PackagedModel> builds, const TtMachine& machine,
                                      TtBuildKind kind,
                                      std::array<char, kTtMessageBytes>* reasons = nullptr);

}  // namespace tiletune
