#include "agent/worker/compare.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

bool IsPoison(float value) { return std::bit_cast<uint32_t>(value) == 0xffffffff; }

// Such as "out[3,7]".
std::string NameElement(const fb::ExpectationT& expectation, uint64_t index) {
  std::vector<std::string> coordinates(expectation.shape.size());
  for (size_t axis = coordinates.size(); axis-- > 0;) {
    coordinates[axis] = std::to_string(index % expectation.shape[axis]);
    index /= expectation.shape[axis];
  }
  return fmt::format("{}[{}]", expectation.buffer, Join(coordinates, ","));
}

}  // namespace

Comparison Compare(std::span<const float> actual, std::span<const float> expected,
                   std::span<const float> tolerances, const fb::ExpectationT& expectation) {
  if (expected.size() != actual.size() ||
      (!tolerances.empty() && tolerances.size() != actual.size())) {
    throw JobError("'{}' and its reference differ in size", expectation.buffer);
  }
  if (std::memcmp(actual.data(), expected.data(), actual.size_bytes()) == 0) return {};

  const auto tolerance = [&](size_t i) { return tolerances.empty() ? 0 : tolerances[i]; };
  float max_error = 0;
  size_t bad_count = 0;
  size_t first_bad = 0;
  for (size_t i = 0; i < actual.size(); ++i) {
    const float error = std::abs(actual[i] - expected[i]);
    if (error <= tolerance(i)) {
      max_error = std::max(max_error, error);
      continue;
    }
    const bool both_nan = std::isnan(expected[i]) && std::isnan(actual[i]);
    const bool anything_goes = std::isinf(tolerance(i));
    if (!IsPoison(actual[i]) && (actual[i] == expected[i] || both_nan || anything_goes)) continue;
    if (bad_count++ == 0) first_bad = i;
  }
  if (bad_count == 0) return {.max_error = max_error};

  const std::string found = IsPoison(actual[first_bad]) ? "unwritten, or made from unwritten memory"
                                                        : fmt::format("{}", actual[first_bad]);
  const std::string allowance =
      tolerance(first_bad) == 0 ? "" : fmt::format(" within {:.2g}", tolerance(first_bad));
  return {.complaint = fmt::format("{} is {}, expected {}{}; {} of {} elements are wrong",
                                   NameElement(expectation, first_bad), found, expected[first_bad],
                                   allowance, bad_count, actual.size())};
}

}  // namespace tiletune
