#include "agent/worker/compare.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "agent/worker/backend.h"
#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

// Poison is an ordinary integer, so there this is only a likely cause.
bool IsPoison(std::span<const std::byte> bytes) {
  return std::ranges::all_of(bytes, [](std::byte byte) { return byte == kPoison; });
}

// Of 64-bit integers, which may be equal as doubles though they are not.
double WideDifference(Element element, std::span<const std::byte> a, std::span<const std::byte> b,
                      size_t index) {
  const auto read = [&](std::span<const std::byte> array) {
    uint64_t bits = 0;
    std::memcpy(&bits, &array[index * sizeof bits], sizeof bits);
    return element == Element::kI64 ? bits ^ (uint64_t{1} << 63) : bits;
  };
  return static_cast<double>(std::max(read(a), read(b)) - std::min(read(a), read(b)));
}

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

Comparison Compare(std::span<const std::byte> actual, std::span<const std::byte> expected,
                   std::span<const float> tolerances, const fb::ExpectationT& expectation) {
  const Element element = FromWire(expectation.element);
  const ElementTraits& traits = TraitsOf(element);
  const size_t count = actual.size() / traits.bytes;
  if (expected.size() != actual.size() || (!tolerances.empty() && tolerances.size() != count))
    throw JobError("'{}' and its reference differ in size", expectation.buffer);
  if (std::memcmp(actual.data(), expected.data(), actual.size()) == 0) return {};

  const auto tolerance = [&](size_t i) { return tolerances.empty() ? 0 : tolerances[i]; };
  const auto is_poison = [&](size_t i) {
    return IsPoison(actual.subspan(i * traits.bytes, traits.bytes));
  };
  double max_error = 0;
  size_t bad_count = 0;
  size_t first_bad = 0;
  for (size_t i = 0; i < count; ++i) {
    const double found = ReadElement(element, actual.data(), i);
    const double wanted = ReadElement(element, expected.data(), i);
    const double error = traits.bytes == 8 && traits.is_integer
                             ? WideDifference(element, actual, expected, i)
                             : std::abs(found - wanted);
    if (error <= tolerance(i)) {
      max_error = std::max(max_error, error);
      continue;
    }
    const bool both_nan = std::isnan(wanted) && std::isnan(found);
    const bool anything_goes = std::isinf(tolerance(i));
    const bool is_same = found == wanted && (error == 0 || std::isinf(wanted));
    if (!is_poison(i) && (is_same || both_nan || anything_goes)) continue;
    if (bad_count++ == 0) first_bad = i;
  }
  if (bad_count == 0) return {.max_error = max_error};

  const auto spell = [&](std::span<const std::byte> array) {
    const double value = ReadElement(element, array.data(), first_bad);
    return traits.is_integer || element == Element::kF64
               ? fmt::format("{}", value)
               : fmt::format("{}", static_cast<float>(value));
  };
  const std::string found = !is_poison(first_bad) ? spell(actual)
                            : traits.is_integer   ? spell(actual) + ", perhaps as it is unwritten"
                                                  : "unwritten, or made from unwritten memory";
  const std::string allowance =
      tolerance(first_bad) == 0 ? "" : fmt::format(" within {:.2g}", tolerance(first_bad));
  return {.complaint = fmt::format("{} is {}, expected {}{}; {} of {} elements are wrong",
                                   NameElement(expectation, first_bad), found, spell(expected),
                                   allowance, bad_count, count)};
}

}  // namespace tiletune
