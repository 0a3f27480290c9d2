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

// A remainder shows as `f x - f d (x / d)`, whose bounds are far tighter than its parts' are.
Bounds BoundsOf(const Multiples& sum) {
  for (size_t i = 0; i < sum.atoms.size(); ++i) {
    const auto* quotient = sum.atoms[i].As<Quotient>();
    if (quotient == nullptr || sum.factors[i] % quotient->divisor != 0) continue;
    const int64_t factor = -sum.factors[i] / quotient->divisor;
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
    const int64_t reach = factor * (quotient->divisor - 1);
    return {others.low + std::min<int64_t>(reach, 0), others.high + std::max<int64_t>(reach, 0)};
  }
  Bounds bounds{sum.constant, sum.constant};
  for (size_t i = 0; i < sum.atoms.size(); ++i) {
    const int64_t first = sum.factors[i] * sum.atoms[i].bounds().low;
    const int64_t last = sum.factors[i] * sum.atoms[i].bounds().high;
    bounds = {bounds.low + std::min(first, last), bounds.high + std::max(first, last)};
  }
  return bounds;
}

// index = divisor * whole + rest, where rest has the multiples that the divisor does not divide.
std::pair<Term, Term> SetApart(const Term& index, int64_t divisor) {
  const Multiples sum = MultiplesOf(index);
  std::vector<int64_t> whole;
  std::vector<int64_t> rest;
  for (const int64_t factor : sum.factors) {
    whole.push_back(factor % divisor == 0 ? factor / divisor : 0);
    rest.push_back(factor - whole.back() * divisor);
  }
  const int64_t times = FloorDiv(sum.constant, divisor);
  return {SumOfMultiples(times, whole, sum.atoms),
          SumOfMultiples(sum.constant - times * divisor, rest, sum.atoms)};
}

Term Plus(const Term& a, const Term& b, int64_t times = 1) {
  return SumOfMultiples(0, std::vector<int64_t>{1, times}, Terms{a, b});
}

std::optional<int64_t> FixedQuotient(const Term& index, int64_t divisor) {
  const int64_t low = FloorDiv(index.bounds().low, divisor);
  return low == FloorDiv(index.bounds().high, divisor) ? std::optional(low) : std::nullopt;
}

}  // namespace

Term PositionOn(int axis, int64_t extent) {
  Require(axis < kMaxAxes, "there are too many axes");
  return extent <= 1 ? Term(0) : Term(Position{axis}, Element::kI64, {}, {0, extent - 1});
}

Terms PositionsIn(const Shape& shape, int first_axis) {
  Terms positions;
  for (const int64_t extent : shape) positions.push_back(PositionOn(first_axis++, extent));
  return positions;
}

int AxisOf(const Term& position) { return std::get<Position>(position.kind()).axis; }
int64_t ExtentOf(const Term& position) { return position.bounds().high + 1; }

std::optional<int64_t> ConstantOf(const Term& index) {
  const auto* linear = index.As<Linear>();
  return linear != nullptr && linear->factors.empty() ? std::optional(linear->constant)
                                                      : std::nullopt;
}

Multiples MultiplesOf(const Term& index) {
  Require(index.is_index(), "a value is used as an index");
  const auto* linear = index.As<Linear>();
  if (linear == nullptr) return {0, {1}, {index}};
  return {linear->constant, linear->factors, index.args()};
}

Term SumOfMultiples(int64_t constant, std::span<const int64_t> factors,
                    std::span<const Term> indices) {
  std::map<AtomKey, std::pair<Term, int64_t>> collected;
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
  if (constant == 0 && sum.factors == std::vector<int64_t>{1}) return sum.atoms.front();
  return {Linear{constant, sum.factors}, Element::kI64, sum.atoms, BoundsOf(sum)};
}

Term FloorDivide(const Term& index, int64_t divisor) {
  if (const std::optional<int64_t> fixed = FixedQuotient(index, divisor)) return *fixed;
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
    const int64_t common = std::gcd(sum.factors[i], divisor);
    const auto [upper, lower] = SetApart(index, common);
    if (const std::optional<int64_t> carry = FixedQuotient(lower, common); carry && common > 1)
      return FloorDivide(Plus(upper, *carry), divisor / common);
  }
  return {Quotient{divisor},
          Element::kI64,
          {index},
          {FloorDiv(index.bounds().low, divisor), FloorDiv(index.bounds().high, divisor)}};
}

Term Remainder(const Term& index, int64_t divisor) {
  return Plus(index, FloorDivide(index, divisor), -divisor);
}

Term OffsetOf(const Shape& shape, const Terms& indices) {
  Require(shape.size() == indices.size(), "an axis has no index");
  std::vector<int64_t> strides(shape.size(), 1);
  for (size_t i = shape.size(); i > 1; --i) strides[i - 2] = strides[i - 1] * shape[i - 1];
  return SumOfMultiples(0, strides, indices);
}

Terms IndicesOf(const Shape& shape, const Term& offset) {
  Terms indices(shape.size(), 0);
  if (ElementCount(shape) == 0) return indices;
  int64_t stride = ElementCount(shape);
  Term outer = 0;
  for (size_t i = 0; i < shape.size(); ++i) {
    if (shape[i] == 1) continue;
    const Term through_here = FloorDivide(offset, stride /= shape[i]);
    indices[i] = Plus(through_here, std::exchange(outer, through_here), -shape[i]);
  }
  return indices;
}

Term OffsetOf(const Term& read) { return OffsetOf(std::get<Read>(read.kind()).shape, read.args()); }

std::optional<int64_t> StrideAlong(const Term& index, int axis) {
  const Multiples sum = MultiplesOf(index);
  int64_t stride = 0;
  for (size_t i = 0; i < sum.atoms.size(); ++i) {
    if (!sum.atoms[i].Uses(axis)) continue;
    if (sum.atoms[i].As<Position>() == nullptr) return std::nullopt;
    stride += sum.factors[i];
  }
  return stride;
}

}  // namespace tiletune
