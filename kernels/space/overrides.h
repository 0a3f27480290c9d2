// What users do to a generator's space: --split, --pin and --config.
#pragma once

#include <span>
#include <vector>

#include "kernels/space/space.h"
#include "kernels/space/split.h"

namespace tiletune {

struct Overrides {
  std::vector<SplitRule> splits;
  Config pins;
};

// With the names and words in the case that the knobs have them. Throws InputError for a knob that
// is not among these, or a value of the wrong kind.
Config Respell(std::span<const Knob> knobs, const Config& config);

// Adds the favourites' values to the knobs, applies the overrides, and takes as seeds the
// admitted points nearest to the favourites.
// Throws InputError, naming the constraint, if no config is left.
Space Customize(Space space, const Overrides& overrides, std::span<const Config> favourites);

}  // namespace tiletune
