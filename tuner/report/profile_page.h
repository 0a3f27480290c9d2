#pragma once

#include "tuner/model/profile.h"

namespace tiletune {

// One HTML page that fetches nothing. The layers to look at are those over the time, or by default
// those with a twentieth of the whole.
std::string WriteProfilePage(const model::Profile& profile, std::optional<double> slower_than);

}  // namespace tiletune
