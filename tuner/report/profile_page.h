#pragma once

#include "tuner/model/profile.h"

namespace tiletune {

// One HTML page that fetches nothing. With a time, it also lists the layers that take longer.
std::string WriteProfilePage(const model::Profile& profile, std::optional<double> slower_than);

}  // namespace tiletune
