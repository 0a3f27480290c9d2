#include "kernels/gen/map_axes.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "common/arithmetic.h"
#include "kernels/map/rewrite.h"

namespace tiletune {
namespace {

// Up to here, a window is written out. Each of these bounds the size of the code.
constexpr int64_t kMaxUnrolled = 49;
constexpr int64_t kMaxUnrolledTerms = 1500;

// A window up to this size is computed for several neighbours at once, which share its reads.
constexpr int64_t kMaxSharedTaps = 25;
constexpr int64_t kNeighbours = 4;

Term Flatten(const Term& part) {
  const auto* read = part.As<Read>();
  if (read == nullptr) return part;
  return {Read{read->tensor, {ElementCount(read->shape)}}, part.element(), {OffsetOf(part)}};
}

Terms Quotients(const Map& map) {
  Terms parts = Subterms(map.term);
  std::erase_if(parts, [](const Term& part) { return part.As<Quotient>() == nullptr; });
  return parts;
}

Map Reshape(const Map& map, const Sizes& shape) {
  return {shape, ElementAt(map, IndicesOf(map.shape, OffsetOf(shape, PositionsIn(shape))))};
}

std::optional<Map> SplitAnAxis(const Map& map) {
  const Terms quotients = Quotients(map);
  for (const Term& quotient : quotients) {
    const Size& divisor = quotient.As<Quotient>()->divisor;
    const Multiples sum = MultiplesOf(quotient[0]);
    for (size_t i = 0; i < sum.atoms.size() && map.shape.size() < kMaxRank; ++i) {
      if (sum.atoms[i].As<Position>() == nullptr || AxisOf(sum.atoms[i]) >= kMaxRank) continue;
      const Size inner = divisor / CommonFactor(sum.factors[i], divisor);
      Sizes shape = map.shape;
      const auto axis = shape.begin() + AxisOf(sum.atoms[i]);
      if (*axis == inner || !ExactQuotient(*axis, inner)) continue;
      *axis = *axis / inner;
      shape.insert(axis + 1, inner);
      if (Map split = Reshape(map, shape); Quotients(split).size() < quotients.size()) return split;
    }
  }
  return std::nullopt;
}

// What depends only on the outer of two axes shows as a quotient, and so keeps them apart.
Map MergeAxes(Map map) {
  for (auto axis = std::ssize(map.shape) - 1; axis > 0; --axis) {
    Sizes shape = map.shape;
    shape[axis - 1] *= shape[axis];
    shape.erase(shape.begin() + axis);
    Map merged = Reshape(map, shape);
    if (Quotients(merged).size() <= Quotients(map).size()) map = std::move(merged);
  }
  return map;
}

// One whose own axis suits the lanes better than the map's does is left as a loop.
bool IsWindow(const Term& part, int last_axis) {
  if (part.As<Reduction>() == nullptr || part[0].reduced_axes() != 0) return false;
  const Walk walk = WalkAlong(part, last_axis);
  if (!LengthOf(part).is_fixed()) return false;
  const int64_t length = LengthOf(part).fixed();
  return length <= (walk.contiguous > 0 ? kMaxUnrolled : kNeighbours) &&
         length * std::ssize(Subterms(part)) <= kMaxUnrolledTerms;
}

}  // namespace

Map Simplify(const Map& map) {
  Map simple = map;
  simple.term = Rewrite(map.term, Flatten);
  if (!map.strides.empty()) simple.unroll.assign(map.shape.size(), 1);
  if (!simple.unroll.empty()) return simple;
  if (simple.shape.empty()) simple.shape = {1};
  while (std::optional<Map> split = SplitAnAxis(simple)) simple = *split;
  simple = MergeAxes(simple);

  const int last = static_cast<int>(simple.shape.size()) - 1;
  int64_t taps = 0;
  simple.term = Rewrite(simple.term, [&](const Term& part) {
    if (!IsWindow(part, last)) return part;
    taps += LengthOf(part).fixed();
    return Unroll(part);
  });
  simple.unroll.assign(simple.shape.size(), 1);
  if (last > 0 && taps > 0 && taps <= kMaxSharedTaps) simple.unroll[last - 1] = kNeighbours;
  return simple;
}

Walk WalkAlong(const Term& term, int axis) {
  Walk walk;
  for (const Term& part : Subterms(term, [&](const Term& t) { return t.Uses(axis); })) {
    if (part.As<Read>() == nullptr) continue;
    ++(StrideAlong(OffsetOf(part), axis) == 1 ? walk.contiguous : walk.scattered);
  }
  return walk;
}

bool SuitsLanes(const Map& map) {
  const int last = static_cast<int>(map.shape.size()) - 1;
  return std::ranges::none_of(Subterms(map.term), [&](const Term& part) {
    return part.As<Reduction>() != nullptr && WalkAlong(part, last).scattered > 0 &&
           WalkAlong(part[0], AxisOf(part.args().back())).contiguous > 0;
  });
}

Terms OpenReductions(const Term& term) {
  Terms parts = Subterms(term, [](const Term& part) {
    return part.reduced_axes() != 0 && part.As<Guard>() == nullptr;
  });
  std::erase_if(parts, [](const Term& part) { return part.As<Reduction>() == nullptr; });
  return parts;
}

}  // namespace tiletune
