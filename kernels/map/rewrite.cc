#include "kernels/map/rewrite.h"

#include "common/error.h"
#include "common/overloaded.h"

namespace tiletune {
namespace {

Term Rebuild(const Term& term, const Terms& args) {
  if (args == term.args()) return term;
  return std::visit(
      Overloaded{
          [&](const Position&) { return term; },
          [&](const Literal&) { return term; },
          [&](const Linear& l) { return SumOfMultiples(l.constant, l.factors, args); },
          [&](const Quotient& q) { return FloorDivide(args[0], q.divisor); },
          [&](const Lookup& l) { return LookUp(args[0], l); },
          [&](const Read& r) { return Term(r, term.element(), args); },
          [&](const Guard& g) { return Guarded(args[0], g.extent, args[1], args[2]); },
          [&](const Call& c) {
            return c.function == Function::kCast ? Cast(args[0], term.element())
                                                 : Apply(c.function, args);
          },
          [&](const Reduction& r) { return Term(r, term.element(), args); },
      },
      term.kind());
}

// Its arguments have been fixed already.
Term FixPart(const Term& part, Terms args, const SymbolValues& values) {
  const auto at = [&](const Size& size) { return size.At(values); };
  return std::visit(
      Overloaded{
          [&](const Position& p) { return PositionOn(p.axis, at(ExtentOf(part))); },
          [&](const Literal&) { return part; },
          [&](const Linear& l) {
            return SumOfMultiples(at(l.constant), l.factors.At(values), args);
          },
          [&](const Quotient& q) { return FloorDivide(args[0], Max(Size(at(q.divisor)), 1)); },
          [&](const Lookup& l) { return LookUp(args[0], {at(l.extent), l.status, l.is_check}); },
          [&](const Read& r) {
            return Term(Read{r.tensor, r.shape.At(values)}, part.element(), args);
          },
          [&](const Guard& g) { return Guarded(args[0], at(g.extent), args[1], args[2]); },
          [&](const Call&) { return Rebuild(part, args); },
          [&](const Reduction& r) {
            if (at(LengthOf(part)) == 0) return Neutral(r.function, part.element());
            args.erase(std::remove(args.begin() + 1, args.end(), Term(0)), args.end());
            return args.size() == 1 ? args[0] : Term(r, part.element(), args);
          },
      },
      part.kind());
}

Term FromLeaves(const Term& term,
                const std::function<Term(const Term& before, const Term& now)>& change) {
  std::map<Digest, Term> done;
  for (const Term& part : Subterms(term)) {
    Terms args;
    for (const Term& arg : part.args()) args.push_back(done.at(arg.digest()));
    done.emplace(part.digest(), change(part, Rebuild(part, args)));
  }
  return done.at(term.digest());
}

}  // namespace

Term Substitute(const Term& term, const Substitution& indices) {
  AxisSet axes = 0;
  AxisSet brought = 0;
  for (const auto& [axis, index] : indices) {
    axes |= Only(axis);
    brought |= term.Uses(axis) ? index.axes() : 0;
  }
  std::map<Digest, Term> done;
  const std::function<Term(const Term&)> visit = [&](const Term& part) {
    if ((part.axes() & axes) == 0) return part;
    if (part.As<Position>() != nullptr) return indices.at(AxisOf(part));
    if (const auto known = done.find(part.digest()); known != done.end()) return known->second;
    Require(part.As<Reduction>() == nullptr || (brought & part.reduced_axes()) == 0,
            "a reduction would capture an axis");
    // A large tree of guards would otherwise be rebuilt whole, only to be dropped.
    if (const auto* guard = part.As<Guard>()) {
      if (IsSurelyWithin(visit(part[0]), guard->extent)) return visit(part[1]);
      if (IsSurelyOutside(visit(part[0]), guard->extent)) return visit(part[2]);
    }
    Terms args;
    for (const Term& arg : part.args()) args.push_back(visit(arg));
    return done.emplace(part.digest(), Rebuild(part, args)).first->second;
  };
  return visit(term);
}

Term ElementAt(const Map& map, const Terms& indices) {
  Require(indices.size() == map.shape.size(), "an axis has no index");
  Substitution substitution;
  for (int axis = 0; const Term& index : indices) substitution.emplace(axis++, index);
  return Substitute(map.term, substitution);
}

Map Transpose(const Map& map, const std::vector<int>& order) {
  Sizes shape;
  for (const int axis : order) shape.push_back(map.shape.at(axis));
  Terms at(order.size(), 0);
  for (size_t axis = 0; const Term& position : PositionsIn(shape)) at[order[axis++]] = position;
  return {shape, ElementAt(map, at)};
}

Term Rewrite(const Term& term, const std::function<Term(const Term&)>& change) {
  return FromLeaves(term, [&](const Term& /*before*/, const Term& now) { return change(now); });
}

// A part that only comes to look like the old one, once its arguments are replaced, stays.
Term Replace(const Term& term, const Term& old_part, const Term& new_part) {
  return FromLeaves(term, [&](const Term& before, const Term& now) {
    return before == old_part ? new_part : now;
  });
}

Term Unroll(const Term& reduction) {
  const Function function = std::get<Reduction>(reduction.kind()).function;
  const Term neutral = Neutral(function, reduction.element());
  Term total = neutral;
  const Shape extents = ExtentsOf(reduction).fixed();
  for (int64_t step = 0; step < ElementCount(extents); ++step) {
    Substitution at;
    int64_t rest = step;
    for (size_t i = extents.size(); i > 0; rest /= extents[--i])
      at.emplace(AxisOf(reduction[i]), rest % extents[i - 1]);
    const Term next = Substitute(reduction[0], at);
    const bool fuses = function == Function::kAdd && next.Calls(Function::kMul) && total != neutral;
    total = fuses ? Apply(Function::kMultiplyAdd, {next[0], next[1], total})
                  : Apply(function, {total, next});
  }
  return total;
}

Size LengthOf(const Term& reduction) { return ElementCount(ExtentsOf(reduction)); }

Map AtSizes(const Map& map, const SymbolValues& values) {
  std::map<Digest, Term> done;
  const auto fixed = [&](const Term& part) {
    return part.is_fixed() ? part : done.at(part.digest());
  };
  for (const Term& part : Subterms(map.term, std::not_fn(&Term::is_fixed))) {
    Terms args;
    std::ranges::transform(part.args(), std::back_inserter(args), fixed);
    done.emplace(part.digest(), FixPart(part, args, values));
  }
  return {map.shape.At(values), fixed(map.term), map.unroll};
}

}  // namespace tiletune
