// Computes a map plainly, on the workstation: for constants, and as the reference for a check.
#pragma once

#include <functional>

#include "kernels/map/term.h"

namespace tiletune {

// What an out-of-range Lookup throws.
struct BadLookup : std::exception {
  explicit BadLookup(int its_status) : status(its_status) {}
  int status;
};

// Reals are summed in doubles.
Tensor Evaluate(const Map& map, const std::function<const Tensor&(int)>& tensor_of);

}  // namespace tiletune
