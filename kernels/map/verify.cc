#include "kernels/map/verify.h"

#include <algorithm>

#include "common/overloaded.h"
#include "kernels/map/print.h"

namespace tiletune {
namespace {

bool IsSoundCall(Function function, const Term& call) {
  const Terms& args = call.args();
  if (args.size() != ArityOf(function)) return false;
  if (function == Function::kCast) return true;
  if (std::ranges::any_of(args, &Term::is_index)) return false;
  const Element operand = args.back().element();
  if (function == Function::kQuantise)
    return IsReal(args[0].element()) && call.element() == operand;
  const bool compares = function == Function::kLess || function == Function::kEqual;
  return args[0].element() == (function == Function::kSelect ? Element::kBool : operand) &&
         args[args.size() / 2].element() == operand && operand != Element::kF16 &&
         call.element() == (compares ? Element::kBool : operand);
}

bool IsSound(const Term& part, const Sizes& shape) {
  const Terms& args = part.args();
  const auto has_indices = [&](size_t count) {
    return args.size() == count && std::ranges::all_of(args, &Term::is_index);
  };
  const auto is_like = [&](const Term& arg) {
    return !arg.is_index() && arg.element() == part.element();
  };
  return std::visit(
      Overloaded{
          [&](const Position& p) {
            return p.axis >= kMaxRank ||
                   (p.axis < std::ssize(shape) && IsAtMost(shape[p.axis], part.bounds().high + 1));
          },
          [&](const Linear& linear) { return has_indices(linear.factors.size()); },
          [&](const Quotient& q) { return has_indices(1) && q.divisor.high() > 0; },
          [&](const Lookup&) { return args.size() == 1 && !IsReal(args[0].element()); },
          [&](const Literal&) { return args.empty(); },
          [&](const Read& read) { return has_indices(read.shape.size()); },
          [&](const Guard&) {
            return args.size() == 3 && args[0].is_index() && is_like(args[1]) && is_like(args[2]);
          },
          [&](const Call& call) { return IsSoundCall(call.function, part); },
          [&](const Reduction&) {
            return args.size() > 1 && is_like(args[0]) &&
                   std::all_of(args.begin() + 1, args.end(),
                               [](const Term& arg) { return arg.As<Position>() != nullptr; });
          },
      },
      part.kind());
}

}  // namespace

std::optional<std::string> FindFlaw(const Map& map) {
  if (map.term.is_index()) return "it is an index, and no value";
  if ((map.term.axes() & ~kOwnAxes) != 0) return "a reduction's position is used outside it";
  if (!map.unroll.empty() && map.unroll.size() != map.shape.size())
    return "it unrolls other axes than its own";
  for (const Term& part : Subterms(map.term)) {
    if (!IsSound(part, map.shape)) return "it has the unsound part " + Print(part);
  }
  return std::nullopt;
}

}  // namespace tiletune
