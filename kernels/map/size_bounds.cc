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
