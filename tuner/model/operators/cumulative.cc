// Running totals along an axis.
#include <cmath>

#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

using Binary = std::function<Term(const Term&, const Term&)>;

// Brent and Kung's scan, along the middle of three axes. It takes twice the work of a plain loop,
// but is made of maps, and its error grows only with the logarithm of the length.
Array RunningTotal(Op& op, const Array& x, const Binary& combine) {
  const Size length = x.shape[1];
  if (IsAtMost(length, 1)) return x;
  const Array pairs = op.Make(With(x.shape, 1, length / 2), [&](const Terms& at) {
    return combine(x(With(at, 1, at[1] * 2)), x(With(at, 1, at[1] * 2 + 1)));
  });
  const Array odd_totals = RunningTotal(op, pairs, combine);
  return op.Make(x.shape, [&](const Terms& at) {
    const Term last_odd = odd_totals(With(at, 1, FloorDivide(at[1] - 1, 2)));
    return Guarded(at[1], 1, x(at),
                   Guarded(Remainder(at[1], 2), 1, combine(last_odd, x(at)), last_odd));
  });
}

auto Cumulative(Function function) {
  return [=](Op& op) -> Arrays {
    const Array x = op[0].As(Around(op[0].shape, ToAxis(op.KnownInt(1), op[0].rank())));
    const Size length = x.shape[1];
    const auto in_order = [&](const Term& place) {
      return op.Flag("reverse") ? length - 1 - place : place;
    };
    const int shift = op.Flag("exclusive") ? 1 : 0;
    // Factors that make up for each other might overflow apart.
    const Element wide =
        function == Function::kMul && IsReal(x.element) ? Element::kF64 : Widened(op, x).element;
    const Array terms =
        op.Make(wide, x.shape, [&](const Terms& at) { return x(With(at, 1, in_order(at[1]))); });
    const Array totals = RunningTotal(
        op, terms, [&](const Term& a, const Term& b) { return Apply(function, {a, b}); });
    return {op.Make(x.element, x.shape, [&](const Terms& at) {
                const Term place = in_order(at[1]) - shift;
                return Guarded(place, length, totals(With(at, 1, place)),
                               function == Function::kMul ? 1 : 0);
              }).As(op[0].shape)};
  };
}

Term LogAddExp(const Term& a, const Term& b) {
  const Term top = Max(a, b);
  const Term rest = Apply(Function::kLog1p, {Apply(Function::kExp, {Min(a, b) - top})});
  return Select(Equal(Apply(Function::kAbs, {top}), Like(top, HUGE_VAL)), top, top + rest);
}

Arrays LogCumSumExp(Op& op) {
  const Array x = op[0].As(Around(op[0].shape, ToAxis(op.Int("axis", 0), op[0].rank())));
  return {Converted(op, RunningTotal(op, x, LogAddExp), x.element).As(op[0].shape)};
}

}  // namespace

OperatorTable CumulativeOperators() {
  return {{"CumProd", Cumulative(Function::kMul)},
          {"CumSum", Cumulative(Function::kAdd)},
          {"LogCumSumExp", LogCumSumExp}};
}

}  // namespace tiletune::model
