#pragma once

#include "tuner/model/lower.h"

namespace tiletune::api {

// A few lines, however many the nodes: one for those of an operator that are refused for a like
// reason, and one that says what to do about each cause.
std::vector<std::string> ListUnsupported(const std::vector<model::Unsupported>& nodes);

}  // namespace tiletune::api
