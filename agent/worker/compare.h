#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "proto/job.h"

namespace tiletune {

struct Comparison {
  // Among the elements that are within their tolerance.
  double max_error = 0;
  // The first bad element, and how many there are.
  std::optional<std::string> complaint;
};

// With no tolerances the values must be equal. NaN matches NaN, but poison matches nothing.
Comparison Compare(std::span<const float> actual, std::span<const float> expected,
                   std::span<const float> tolerances, const fb::ExpectationT& expectation);

}  // namespace tiletune
