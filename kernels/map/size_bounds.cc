// The bounds of a size, on which every comparison rests. size.h declares these.
//
// Bounding each monomial alone misses that they move together, as in n - 16 * (n // 16). So one
// atom after another is replaced by what it is known to be above or below.

#include <cmath>

#include "kernels/map/size.h"

namespace tiletune {
namespace {

// Each replacement tries up to three ways.
constexpr int kMaxReplacements = 6;
// Up to here a double holds every integer, and a bound beyond it is as good as none.
constexpr double kUnbounded = 0x1p52;

double LeastOfEachMonomial(const Size& size) {
  auto sum = static_cast<double>(size.constant());
  double reach = std::abs(sum);
  for (const auto& [factor, atoms] : size.monomials()) {
    auto low = static_cast<double>(factor);
    double high = low;
    for (const auto& atom : atoms) {
      const auto least = static_cast<double>(atom->low);
      const auto most = static_cast<double>(atom->high);
      std::tie(low, high) = std::minmax({low * least, low * most, high * least, high * most});
    }
    sum += low;
    reach += std::abs(low);
  }
  return reach < kUnbounded ? sum : sum - reach / kUnbounded * 1024;
}

// size = slope * atom + rest.
struct Line {
  explicit Line(const Size& size) {
    for (const auto& [factor, atoms] : size.monomials()) {
      for (const auto& each : atoms) atom = !atom || each->depth > atom->depth ? each : atom;
    }
    const Size alone(0, {{1, {atom}}});
    slope = WholeTimes(size, alone);
    rest = size - slope * alone;
  }

  // The one that is nested deepest, since it may hide the others.
  std::shared_ptr<const Size::Atom> atom;
  Size slope;
  Size rest;
};

// The two factors of a product such as (h - h // 2) * (w - w // 2), which share no symbol.
std::optional<std::pair<Size, Size>> IndependentFactors(const Size& size, const Line& line) {
  if (line.slope.is_fixed()) return std::nullopt;
  const Size first = WholeTimes(line.slope, ContentOf(line.slope));
  const std::optional<Size> second = ExactQuotient(size, first);
  if (!second) return std::nullopt;
  const std::map<int, Symbol> others = second->Symbols();
  for (const auto& [id, symbol] : first.Symbols()) {
    if (others.contains(id)) return std::nullopt;
  }
  return std::pair(first, *second);
}

double Least(const Size& size, int replacements) {
  using enum Size::Atom::Kind;
  double best = LeastOfEachMonomial(size);
  const auto is_plain = [](const Size::Monomial& m) {
    return m.atoms.size() == 1 && m.atoms[0]->kind == kSymbol;
  };
  if (replacements == 0 || size.monomials().size() <= 1 ||
      std::ranges::all_of(size.monomials(), is_plain))
    return best;
  try {
    const Line line(size);
    if (const auto factors = IndependentFactors(size, line)) {
      const auto ends = [&](const Size& x) {
        return std::pair(Least(x, replacements), -Least(-x, replacements));
      };
      const auto [a, b] = ends(factors->first);
      const auto [c, d] = ends(factors->second);
      const double product = std::min({a * c, a * d, b * c, b * d});
      return std::abs(product) < kUnbounded ? std::max(best, product) : best;
    }
    const Size::Atom& atom = *line.atom;
    const auto least = [&](const Size& other) { return Least(other, replacements - 1); };
    const bool rises = least(line.slope) >= 0;
    if (!rises && least(-line.slope) < 0) return best;
    const auto with = [&](const Size& x) { return least(line.slope * x + line.rest); };
    best = std::max(best, with(rises ? atom.low : atom.high));
    if (atom.kind == kMin || atom.kind == kMax) {
      const auto [worse, better] = std::minmax({with(atom.a), with(atom.b)});
      best = std::max(best, (atom.kind == kMax) == rises ? better : worse);
    } else if (atom.kind == kQuotient && atom.b.is_fixed()) {
      const Size multiple = rises ? atom.a - atom.b + 1 : atom.a;
      const double scaled = least(line.slope * multiple + line.rest * atom.b);
      best = std::max(best, std::ceil(scaled / static_cast<double>(atom.b.fixed())));
    }
  } catch (const InputError&) {
    return best;  // A replacement has overflowed.
  }
  return best;
}

int64_t AsBound(double bound) {
  return static_cast<int64_t>(bound < -kUnbounded ? -0x1p62 : std::min(bound, kUnbounded));
}

}  // namespace

int64_t Size::low() const {
  return is_fixed() ? constant_ : AsBound(Least(*this, kMaxReplacements));
}

int64_t Size::high() const { return is_fixed() ? constant_ : -(-*this).low(); }

}  // namespace tiletune
