// The ways to split one loop into several.
#pragma once

#include <cstdint>
#include <limits>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "kernels/space/config.h"

namespace tiletune {

enum class Policy : uint8_t {
  // The generator's own values, shaped by the device's vectors, registers and caches.
  kFit,
  // Factors are drawn from the extent's divisors, the powers of two, or both.
  kFactors,
  kPower2,
  kVerbose,
  // The user's own list.
  kCandidate,
};

std::optional<Policy> FindPolicy(const std::string& name);

struct SplitRule {
  std::string knob;
  Policy policy = Policy::kFit;
  // The loops that the split makes, with the outer one. By default, all that the generator has.
  std::optional<int64_t> outputs;
  std::vector<Factors> candidates;
  int64_t max_factor = std::numeric_limits<int64_t>::max();
  // Whether the factors' product may fail to divide the extent.
  bool tails = true;
};

// Reads "tile_m:policy=factors,max=16". Throws InputError.
SplitRule ParseSplitRule(std::string_view text);

// `fit` holds the values for Policy::kFit, which have `factor_count` factors, as others may.
// Throws InputError if the rule asks for more, or leaves no value.
std::vector<Value> SplitValues(const SplitRule& rule, int64_t extent, int64_t factor_count,
                               std::span<const Value> fit);

}  // namespace tiletune
