#pragma once

#include <functional>
#include <string>

#include "kernels/map/term.h"

namespace tiletune {

// Such as "max(%3[i0, i1] + %4[i1], 0)". A part that is used twice is named on a line before.
// Positions are i0, i1 and so on, and those of a reduction r0, r1 and so on.
std::string Print(const Term& term,
                  const std::function<std::string(const Term& read)>& print_read = nullptr);

}  // namespace tiletune
