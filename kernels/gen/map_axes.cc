#include "kernels/gen/map_axes.h"

#include <algorithm>
#include <numeric>
#include <set>

#include "common/arithmetic.h"
#include "kernels/gen/term_writer.h"

namespace tiletune {
namespace {

// Up to here, a window is written out. Each of these bounds the size of the code.
constexpr int64_t kMaxUnrolled = 49;
constexpr int64_t kMaxUnrolledTerms = 1500;
constexpr size_t kMaxCuts = 64;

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

Map Reshape(const Map& map, const Shape& shape) {
  return {shape, ElementAt(map, IndicesOf(map.shape, OffsetOf(shape, PositionsIn(shape))))};
}

std::optional<Map> SplitAnAxis(const Map& map) {
  const Terms quotients = Quotients(map);
  for (const Term& quotient : quotients) {
    const int64_t divisor = quotient.As<Quotient>()->divisor;
    const Multiples sum = MultiplesOf(quotient[0]);
    for (size_t i = 0; i < sum.atoms.size() && map.shape.size() < kMaxRank; ++i) {
      if (sum.atoms[i].As<Position>() == nullptr || AxisOf(sum.atoms[i]) >= kMaxRank) continue;
      const int64_t inner = divisor / std::gcd(sum.factors[i], divisor);
      Shape shape = map.shape;
      const auto axis = shape.begin() + AxisOf(sum.atoms[i]);
      if (*axis <= inner || *axis % inner != 0) continue;
      *axis /= inner;
      shape.insert(axis + 1, inner);
      if (Map split = Reshape(map, shape); Quotients(split).size() < quotients.size()) return split;
    }
  }
  return std::nullopt;
}

// What depends only on the outer of two axes shows as a quotient, and so keeps them apart.
Map MergeAxes(Map map) {
  for (auto axis = std::ssize(map.shape) - 1; axis > 0; --axis) {
    Shape shape = map.shape;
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
  const int64_t length = LengthOf(part);
  return length <= (walk.contiguous > 0 ? kMaxUnrolled : kNeighbours) &&
         length * std::ssize(Subterms(part)) <= kMaxUnrolledTerms;
}

}  // namespace

Map Simplify(const Map& map) {
  Map simple{map.shape, Rewrite(map.term, Flatten), map.unroll};
  if (!map.unroll.empty()) return simple;
  if (simple.shape.empty()) simple.shape = {1};
  while (std::optional<Map> split = SplitAnAxis(simple)) simple = *split;
  simple = MergeAxes(simple);

  const int last = static_cast<int>(simple.shape.size()) - 1;
  int64_t taps = 0;
  simple.term = Rewrite(simple.term, [&](const Term& part) {
    if (!IsWindow(part, last)) return part;
    taps += LengthOf(part);
    return Unroll(part);
  });
  simple.unroll.assign(simple.shape.size(), 1);
  if (last > 0 && taps > 0 && taps <= kMaxSharedTaps) simple.unroll[last - 1] = kNeighbours;
  return simple;
}

std::vector<int64_t> CutsAlong(const Terms& terms, int axis, int64_t extent) {
  std::set<int64_t> cuts = {0, extent};
  for (const Term& term : terms) {
    for (const Term& part : Subterms(term, [&](const Term& t) { return t.Uses(axis); })) {
      const auto* guard = part.As<Guard>();
      if (guard == nullptr || part[0].axes() != Only(axis)) continue;
      const int64_t stride = StrideAlong(part[0], axis).value_or(0);
      if (stride == 0) continue;
      const int64_t start = MultiplesOf(part[0]).constant;
      for (const int64_t edge : {int64_t{0}, guard->extent}) {
        const int64_t cut =
            stride > 0 ? -FloorDiv(start - edge, stride) : FloorDiv(start - edge, -stride) + 1;
        cuts.insert(std::clamp<int64_t>(cut, 0, extent));
      }
    }
  }
  if (cuts.size() > kMaxCuts) return {0, extent};
  return {cuts.begin(), cuts.end()};
}

}  // namespace tiletune
