#pragma once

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

// With no tolerances the values must be equal. NaN matches NaN, but poison, where it is one,
// matches nothing.
Comparison Compare(std::span<const std::byte> actual, std::span<const std::byte> expected,
                   std::span<const float> tolerances, const fb::ExpectationT& expectation);

}  // namespace tiletune
