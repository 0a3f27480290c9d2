#include "kernels/gen/pieces.h"

#include <set>

#include "kernels/map/rewrite.h"

namespace tiletune {
namespace {

constexpr int64_t kMaxCuts = 64;
// A guard that fails only this near to the axis's ends is taken for a window's padding.
constexpr int64_t kMaxBorder = 32;

// A guard on one axis alone, and where along that it holds.
struct Holding {
  Term guard;
  Size begin;
  Size end;
};

// The outermost comes last.
std::vector<Holding> FindGuards(const Terms& terms, int axis) {
  std::vector<Holding> found;
  for (const Term& term : terms) {
    for (const Term& part : Subterms(term, [&](const Term& t) { return t.Uses(axis); })) {
      const auto* guard = part.As<Guard>();
      if (guard == nullptr || part[0].axes() != Only(axis)) continue;
      const Size stride = StrideAlong(part[0], axis).value_or(0);
      if (stride == 0 || !stride.is_fixed() || MultiplesOf(part[0]).atoms.size() > 1) continue;
      const auto crossing = [&, start = MultiplesOf(part[0]).constant](const Size& edge) {
        return stride > 0 ? -FloorDiv(start - edge, stride) : FloorDiv(start - edge, -stride) + 1;
      };
      found.push_back({part, crossing(stride > 0 ? 0 : guard->extent),
                       crossing(stride > 0 ? guard->extent : 0)});
    }
  }
  return found;
}

// The bounds of the positions in each piece will settle its guards.
std::vector<Piece> FixedPieces(const Piece& whole, std::span<const Holding> guards) {
  std::set<int64_t> cuts = {whole.end.fixed()};
  for (const auto& [guard, begin, end] : guards) {
    for (const Size& cut : {begin, end}) cuts.insert(Clamp(cut, 0, whole.end).fixed());
  }
  cuts.erase(0);
  std::vector<Piece> pieces;
  for (int64_t begin = 0; const int64_t end : cuts)
    pieces.push_back({std::exchange(begin, end), end, whole.terms});
  return pieces;
}

// With one side of each of these guards in its place.
Terms Settled(Terms terms, std::span<const Holding> guards, bool holds) {
  const auto settle = [&](const Term& part) {
    const auto is_alike = [&](const Holding& h) {
      return h.guard[0] == part[0] && h.guard.As<Guard>()->extent == part.As<Guard>()->extent;
    };
    return part.As<Guard>() != nullptr && std::ranges::any_of(guards, is_alike)
               ? part[holds ? 1 : 2]
               : part;
  };
  for (Term& term : terms) term = Rewrite(term, settle);
  return terms;
}

// Before, where all the guards hold, and after. Any of them may be empty in some runs.
std::vector<Piece> CutInThree(const Piece& piece, std::span<const Holding> guards) {
  Size begin = piece.begin;
  Size end = piece.end;
  for (const Holding& holding : guards)
    std::tie(begin, end) = std::pair(Max(begin, holding.begin), Min(end, holding.end));
  begin = Min(begin, piece.end);
  end = Max(end, begin);
  const Terms outside = guards.size() == 1 ? Settled(piece.terms, guards, false) : piece.terms;
  std::vector<Piece> pieces = {{piece.begin, begin, outside},
                               {begin, end, Settled(piece.terms, guards, true)},
                               {end, piece.end, outside}};
  std::erase_if(pieces, [](const Piece& p) { return IsAtMost(p.end, p.begin); });
  return pieces;
}

// The cuts have no one order, so each guard cuts the pieces of those before it. A window's guards
// go together, and stay in the borders.
std::vector<Piece> OpenPieces(const Piece& piece, int axis, const Size& extent, int64_t most) {
  const std::vector<Holding> guards = FindGuards(piece.terms, axis);
  if (guards.empty() || most < 3) return {piece};
  const auto is_padding = [&](const Holding& h) {
    return h.begin.high() <= kMaxBorder && (extent - h.end).high() <= kMaxBorder;
  };
  if (std::ranges::all_of(guards, is_padding)) return CutInThree(piece, guards);
  const auto wide = std::find_if_not(guards.rbegin(), guards.rend(), is_padding);
  const std::vector<Piece> parts = CutInThree(piece, {&*wide, 1});
  std::vector<Piece> pieces;
  for (const Piece& part : parts)
    std::ranges::copy(OpenPieces(part, axis, extent, std::min(most / std::ssize(parts), most - 1)),
                      std::back_inserter(pieces));
  return pieces;
}

}  // namespace

std::vector<Piece> PiecesAlong(const Terms& terms, int axis, const Size& extent, int64_t most) {
  const Piece whole{0, extent, terms};
  const std::vector<Holding> guards = FindGuards(terms, axis);
  const auto is_fixed = [](const Holding& h) { return h.begin.is_fixed() && h.end.is_fixed(); };
  if (!extent.is_fixed() || !std::ranges::all_of(guards, is_fixed))
    return OpenPieces(whole, axis, extent, most);
  const std::vector<Piece> pieces = FixedPieces(whole, guards);
  return std::ssize(pieces) <= std::min(most, kMaxCuts - 1) ? pieces : std::vector{whole};
}

}  // namespace tiletune
