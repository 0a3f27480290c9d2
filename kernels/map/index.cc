#include "kernels/map/index.h"

#include <algorithm>
#include <map>
#include <numeric>
#include <utility>

#include "common/arithmetic.h"
#include "common/error.h"

namespace tiletune {
namespace {

// Outer axes come first, so that a sum's leading terms are those that change least often.
using AtomKey = std::pair<AxisSet, Digest>;

Bounds Scaled(const Bounds& bounds, const Size& factor) {
  const Size first = bounds.low * factor;
  const Size last = bounds.high * factor;
  if (IsAtMost(0, factor)) return {first, last};
  return IsAtMost(factor, 0) ? Bounds{last, first} : Bounds{Min(first, last), Max(first, last)};
}

Bounds operator+(const Bounds& a, const Bounds& b) { return {a.low + b.low, a.high + b.high}; }

// A remainder shows as `f x - f d (x / d)`, whose bounds are far tighter than its parts' are.
Bounds BoundsOf(const Multiples& sum) {
  for (size_t i = 0; i < sum.atoms.size(); ++i) {
    const auto* quotient = sum.atoms[i].As<Quotient>();
    if (quotient == nullptr || !ExactQuotient(sum.factors[i], quotient->divisor)) continue;
    const Size factor = -sum.factors[i] / quotient->divisor;
    const Multiples dividend = MultiplesOf(sum.atoms[i][0]);
    Multiples rest = sum;
    rest.constant -= factor * dividend.constant;
    rest.factors[i] = 0;
    size_t matches = 0;
    for (size_t j = 0; j < dividend.atoms.size(); ++j) {
      const size_t at = std::ranges::find(rest.atoms, dividend.atoms[j]) - rest.atoms.begin();
      if (at == rest.atoms.size() || rest.factors[at] != factor * dividend.factors[j]) break;
      rest.factors[at] = 0;
      ++matches;
    }
    if (matches < dividend.atoms.size()) continue;
    const Bounds others = SumOfMultiples(rest.constant, rest.factors, rest.atoms).bounds();
    return others + Scaled({0, quotient->divisor - 1}, factor);
  }
  Bounds bounds{sum.constant, sum.constant};
  for (size_t i = 0; i < sum.atoms.size(); ++i)
    bounds = bounds + Scaled(sum.atoms[i].bounds(), sum.factors[i]);
  return bounds;
}

// index = divisor * whole + rest, where rest has the multiples that the divisor does not divide.
std::pair<Term, Term> SetApart(const Term& index, const Size& divisor) {
  const Multiples sum = MultiplesOf(index);
  Sizes whole;
  Sizes rest;
  for (const Size& factor : sum.factors) {
    whole.push_back(ExactQuotient(factor, divisor).value_or(0));
    rest.push_back(factor - whole.back() * divisor);
  }
  const Size times = WholeTimes(sum.constant, divisor);
  return {SumOfMultiples(times, whole, sum.atoms),
          SumOfMultiples(sum.constant - times * divisor, rest, sum.atoms)};
}

Term Plus(const Term& a, const Term& b, const Size& times = 1) {
  return SumOfMultiples(0, {1, times}, Terms{a, b});
}

std::optional<Size> FixedQuotient(const Term& index, const Size& divisor) {
  const Size low = FloorDiv(index.bounds().low, divisor);
  const bool stays = IsAtMost(FloorDiv(index.bounds().high, divisor), low);
  return stays ? std::optional(low) : std::nullopt;
}

}  // namespace

Term PositionOn(int axis, const Size& extent) {
  Require(axis < kMaxAxes, "there are too many axes");
  return extent.is_fixed() && extent <= 1
             ? Term(0)
             : Term(Position{axis}, Element::kI64, {}, {0, extent - 1});
}

Terms PositionsIn(const Sizes& shape, int first_axis) {
  Terms positions;
  for (const Size& extent : shape) positions.push_back(PositionOn(first_axis++, extent));
  return positions;
}

int AxisOf(const Term& position) { return std::get<Position>(position.kind()).axis; }
Size ExtentOf(const Term& position) { return position.bounds().high + 1; }

Sizes ExtentsOf(const Term& reduction) {
  Sizes extents;
  for (size_t i = 1; i < reduction.args().size(); ++i) extents.push_back(ExtentOf(reduction[i]));
  return extents;
}

std::optional<Size> SizeOf(const Term& index) {
  const auto* linear = index.As<Linear>();
  return linear != nullptr && linear->factors.empty() ? std::optional(linear->constant)
                                                      : std::nullopt;
}

std::optional<int64_t> ConstantOf(const Term& index) {
  const std::optional<Size> size = SizeOf(index);
  return size && size->is_fixed() ? std::optional(size->fixed()) : std::nullopt;
}

bool IsSurelyWithin(const Term& index, const Size& extent) {
  return IsAtMost(0, index.bounds().low) && IsAtMost(index.bounds().high + 1, extent);
}

bool IsSurelyOutside(const Term& index, const Size& extent) {
  return IsAtMost(index.bounds().high, -1) || IsAtMost(extent, index.bounds().low) || extent == 0;
}

Multiples MultiplesOf(const Term& index) {
  Require(index.is_index(), "a value is used as an index");
  const auto* linear = index.As<Linear>();
  if (linear == nullptr) return {0, {1}, {index}};
  return {linear->constant, linear->factors, index.args()};
}

Term SumOfMultiples(Size constant, const Sizes& factors, const Terms& indices) {
  std::map<AtomKey, std::pair<Term, Size>> collected;
  for (size_t i = 0; i < indices.size(); ++i) {
    const Multiples part = MultiplesOf(indices[i]);
    constant += factors[i] * part.constant;
    for (size_t j = 0; const Term& atom : part.atoms) {
      collected.try_emplace({atom.axes(), atom.digest()}, atom, 0).first->second.second +=
          factors[i] * part.factors[j++];
    }
  }
  Multiples sum{constant};
  for (const auto& [key, multiple] : collected) {
    if (multiple.second == 0) continue;
    sum.atoms.push_back(multiple.first);
    sum.factors.push_back(multiple.second);
  }
  if (constant == 0 && sum.factors == Sizes{1}) return sum.atoms.front();
  return {Linear{constant, sum.factors}, Element::kI64, sum.atoms, BoundsOf(sum)};
}

Term FloorDivide(const Term& index, const Size& divisor) {
  if (const std::optional<Size> fixed = FixedQuotient(index, divisor)) return *fixed;
  const auto [whole, rest] = SetApart(index, divisor);
  if (rest != index) return Plus(whole, FloorDivide(rest, divisor));
  const Multiples sum = MultiplesOf(index);
  for (size_t i = 0; i < sum.atoms.size(); ++i) {
    // (a + x / d) / divisor is (a d + x) / (d divisor).
    if (const auto* inner = sum.atoms[i].As<Quotient>(); inner != nullptr && sum.factors[i] == 1) {
      return FloorDivide(Plus(sum.atoms[i][0], Plus(index, sum.atoms[i], -1), inner->divisor),
                         inner->divisor * divisor);
    }
    // What stays below a common factor cannot carry.
    const Size common = CommonFactor(sum.factors[i], divisor);
    if (common == 1) continue;
    const auto [upper, lower] = SetApart(index, common);
    if (const std::optional<Size> carry = FixedQuotient(lower, common))
      return FloorDivide(Plus(upper, *carry), divisor / common);
  }
  const auto& [low, high] = index.bounds();
  return {
      Quotient{divisor}, Element::kI64, {index}, {FloorDiv(low, divisor), FloorDiv(high, divisor)}};
}

Term Remainder(const Term& index, const Size& divisor) {
  return Plus(index, FloorDivide(index, divisor), -divisor);
}

Term OffsetOf(const Sizes& shape, const Terms& indices) {
  Require(shape.size() == indices.size(), "an axis has no index");
  Sizes strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return SumOfMultiples(0, strides, indices);
}

Terms IndicesOf(const Sizes& shape, const Term& offset) {
  Terms indices(shape.size(), 0);
  if (ElementCount(shape) == 0) return indices;

  Term outer = 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    const Size stride = ElementCount(Sizes(shape.begin() + static_cast<int>(i) + 1, shape.end()));
    const Term through_here = FloorDivide(offset, stride);
    indices[i] = Plus(through_here, std::exchange(outer, through_here), -shape[i]);
  }
  return indices;
}

Term PlaceOf(const Map& map, const Terms& indices) {
  return map.strides.empty() ? OffsetOf(map.shape, indices)
                             : SumOfMultiples(map.start, map.strides, indices);
}

Term OffsetOf(const Term& read) { return OffsetOf(std::get<Read>(read.kind()).shape, read.args()); }

std::optional<Size> StrideAlong(const Term& index, int axis) {
  const Multiples sum = MultiplesOf(index);
  Size stride;
  for (size_t i = 0; i < sum.atoms.size(); ++i) {
    if (!sum.atoms[i].Uses(axis)) continue;
    if (sum.atoms[i].As<Position>() == nullptr) return std::nullopt;
    stride += sum.factors[i];
  }
  return stride;
}

}  // namespace tiletune
