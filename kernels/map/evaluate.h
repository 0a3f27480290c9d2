// Computes a map plainly, on the workstation: for constants, and as the reference for a check.
#pragma once

#include <functional>
#include <optional>

#include "kernels/map/term.h"

namespace tiletune {

// What an out-of-range Lookup throws.
struct BadLookup : std::exception {
  explicit BadLookup(int its_status) : status(its_status) {}
  int status;
};

struct Arithmetic {
  // Floats are then doubles, unless a Cast rounds them. Reals are summed in doubles in any case.
  bool is_wide = false;
  // Added to whatever is quantised, in steps, to see what hangs on a tie.
  double nudge = 0;
};

// The map is fixed. The tensors may hold doubles where the term reads floats. So may the result, if
// `stored` says so.
Tensor Evaluate(const Map& map, const std::function<const Tensor&(int)>& tensor_of,
                const Arithmetic& arithmetic = {}, std::optional<Element> stored = std::nullopt);

}  // namespace tiletune
