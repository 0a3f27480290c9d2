// Operators that reduce some axes to one value.

#include <algorithm>
#include <cmath>

#include "tuner/model/operators/over.h"

namespace tiletune::model {
namespace {

using enum Function;

using Reducer = std::function<Term(const Over& over, const Terms& at, const Array& x)>;

auto Reduced(const Reducer& reducer) {
  return [=](Op& op) -> Arrays {
    const Array& x = op[0];
    std::vector<int> axes = ToAxes(op.Ints("axes", 1).value_or(Shape()), x.rank());
    if (!op.Flag("noop_with_empty_axes") && axes.empty()) axes = AxisRange(0, x.rank());
    const Over over(op, x, axes);
    const Array kept =
        op.Make(x.element, over.kept(), [&](const Terms& at) { return reducer(over, at, x); });
    return {op.Flag("keepdims", true) ? kept : kept.As(over.Dropped())};
  };
}

auto Reduced(Function function) {
  return Reduced(
      [=](const Over& over, const Terms& at, const Array& x) { return over(function, at, x); });
}

auto Pooled(const Reducer& reducer) {
  return [=](Op& op) -> Arrays {
    const Over over(op, op[0], AxisRange(2, op[0].rank()));
    return {op.Make(op[0].element, over.kept(),
                    [&](const Terms& at) { return reducer(over, at, op[0]); })};
  };
}

Term Largest(const Over& over, const Terms& at, const Array& x) { return over(kMax, at, x); }

// No type holds a sum of 64-bit integers, so their quotients and remainders are summed apart.
Term AverageOfWide(const Over& over, const Terms& at, const Array& x) {
  const Size n = over.length();
  const Term rests = over(kAdd, at, [&](const Terms& i) { return x(i) - x(i) / n * n; });
  const Term whole = over(kAdd, at, [&](const Terms& i) { return x(i) / n; }) + rests / n;
  const Term rest = rests - rests / n * n;
  return Select((0 < whole) & (rest < 0), whole - 1,
                Select((whole < 0) & (0 < rest), whole + 1, whole));
}

Term Average(const Over& over, const Terms& at, const Array& x) {
  if (IsReal(x.element)) return over.Average(at, x);
  if (TraitsOf(x.element).bytes == 8) return AverageOfWide(over, at, x);
  return over(kAdd, at, [&](const Terms& i) { return Cast(x(i), Element::kI64); }) / over.length();
}

Term ProductOf(const Over& over, const Terms& at, const Array& x) {
  const Element wide = IsReal(x.element) ? Element::kF64 : x.element;
  return over(kMul, at, [&](const Terms& i) { return Cast(x(i), wide); });
}

Term SumOfSizes(const Over& over, const Terms& at, const Array& x) {
  return over(kAdd, at, [&](const Terms& i) { return Apply(kAbs, {x(i)}); });
}

Term SumOfSquares(const Over& over, const Terms& at, const Array& x) {
  return over(kAdd, at, [&](const Terms& i) { return Square(x(i)); });
}

Term Length(const Over& over, const Terms& at, const Array& x) {
  const auto length_of = [&](const Formula& value) {
    return Apply(kSqrt, {over(kAdd, at, [&](const Terms& i) { return Square(value(i)); })});
  };
  if (!IsReal(x.element))
    return length_of([&](const Terms& i) { return Cast(x(i), Element::kF64); });
  const Array scale = over.ScaleForSquares(x);
  return length_of([&](const Terms& i) { return x(i) * scale(i); }) / scale(at);
}

// Where the sum overflows, the mean does not.
Term LogSum(const Over& over, const Terms& at, const Array& x) {
  const Term sum = over(kAdd, at, x);
  const Term log = Apply(kLog, {sum});
  return Select(
      sum < Like(sum, HUGE_VAL), log,
      Apply(kLog, {over.Average(at, x)}) + Apply(kLog, {Cast(over.length(), sum.element())}));
}

Term LogSumExp(const Over& over, const Terms& at, const Array& x) {
  const Array top = over.Total(kMax, x);
  const Term sum = over(kAdd, at, [&](const Terms& i) { return Apply(kExp, {x(i) - top(i)}); });
  const Term is_infinite = Equal(Apply(kAbs, {top(at)}), Like(sum, HUGE_VAL));
  return Select(is_infinite, top(at), Apply(kLog, {sum}) + top(at));
}

Arrays GlobalLpPool(Op& op) {
  const Shape window = Part(op[0].shape, std::min(2, op[0].rank())).fixed();
  return {op.Call("LpPool", {op[0]}, {{"kernel_shape", window}, {"p", op.Int("p", 2)}})};
}

auto PlaceOf(Function extreme) {
  return [=](Op& op) -> Arrays {
    const Array& x = op[0];
    const int axis = ToAxis(op.Int("axis", 0), x.rank());
    op.ExpectAtMost(1, x.shape[axis], "its axis is empty");
    const Over over(op, x, {axis});
    const Array best = over.Total(extreme, x);
    const Function pick = op.Flag("select_last_index") ? kMax : kMin;
    const Array place = op.Make(Element::kI64, over.kept(), [&](const Terms& outer) {
      return over(pick, outer, [&](const Terms& at) {
        const Term is_best = Equal(x(at), best(at)) | !Equal(x(at), x(at));
        return Select(is_best, at[axis], Neutral(pick, Element::kI32));
      });
    });
    return {op.Flag("keepdims", true) ? place : place.As(over.Dropped())};
  };
}

}  // namespace

OperatorTable ReductionOperators() {
  return {{"ArgMax", Discontinuous(PlaceOf(kMax))},
          {"ArgMin", Discontinuous(PlaceOf(kMin))},
          {"GlobalAveragePool", Pooled(Average)},
          {"GlobalLpPool", GlobalLpPool},
          {"GlobalMaxPool", Pooled(Largest)},
          {"ReduceL1", Reduced(SumOfSizes)},
          {"ReduceL2", Reduced(Length)},
          {"ReduceLogSum", Discontinuous(Reduced(LogSum))},
          {"ReduceLogSumExp", Reduced(LogSumExp)},
          {"ReduceMax", Reduced(kMax)},
          {"ReduceMean", Reduced(Average)},
          {"ReduceMin", Reduced(kMin)},
          {"ReduceProd", Reduced(ProductOf)},
          {"ReduceSum", Reduced(kAdd)},
          {"ReduceSumSquare", Reduced(SumOfSquares)}};
}

}  // namespace tiletune::model
