// Reductions, and the normalisations that are made of them.

#include <algorithm>
#include <cmath>

#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

using enum Function;

// Some axes of a tensor. What is reduced over them keeps each with an extent of 1, and so
// broadcasts back. Halves are left as floats.
class Over {
 public:
  Over(Op& op, const Array& x, std::vector<int> axes)
      : op_(op), kept_(x.shape), axes_(std::move(axes)) {
    std::ranges::sort(axes_);
    for (const int axis : axes_) extents_.push_back(std::exchange(kept_[axis], 1));
  }

  const Shape& kept() const { return kept_; }
  int64_t length() const { return ElementCount(extents_); }

  Shape Dropped() const {
    Shape shape = kept_;
    for (size_t i = axes_.size(); i-- > 0;) shape.erase(shape.begin() + axes_[i]);
    return shape;
  }

  // Neighbouring axes make one long loop.
  Term operator()(Function function, const Terms& outer, const Formula& body) const {
    const bool are_neighbours = !axes_.empty() && axes_.back() - axes_.front() < std::ssize(axes_);
    return Reduce(function, are_neighbours ? Shape{length()} : extents_, [&](const Terms& steps) {
      const Terms inner = are_neighbours ? IndicesOf(extents_, steps[0]) : steps;
      Terms at = outer;
      for (size_t i = 0; i < axes_.size(); ++i) at[axes_[i]] = inner[i];
      return body(at);
    });
  }

  Array Total(Function function, const Formula& body) const {
    return op_.Make(kept_, [&](const Terms& at) { return (*this)(function, at, body); });
  }

  // Of reals.
  Term Average(const Terms& outer, const Formula& body) const {
    const Term share = Like(body(outer), ShareOf(length()));
    return (*this)(kAdd, outer, [&](const Terms& at) { return body(at) * share; }) /
           (share * length());
  }

  Array Mean(const Formula& body) const {
    return op_.Make(kept_, [&](const Terms& at) { return Average(at, body); });
  }

  // A power of two that brings the squares of these reals, and of `least`, within a float's range.
  Array ScaleForSquares(const Formula& body, double least = 0) const {
    return op_.Make(kept_, [&](const Terms& outer) {
      const Term mean = Average(outer, [&](const Terms& at) { return Apply(kAbs, {body(at)}); });
      const Term size = mean + Like(mean, least);
      return Select(Like(size, 0x1p30) < size, Like(size, 0x1p-70),
                    Select(size < Like(size, 0x1p-30), Like(size, 0x1p60), 1));
    });
  }

 private:
  Op& op_;
  Shape kept_;
  std::vector<int> axes_;
  Shape extents_;
};

Term Square(const Term& x) { return x * x; }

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
  const int64_t n = over.length();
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
  return Select(sum < Like(sum, HUGE_VAL), log,
                Apply(kLog, {over.Average(at, x)}) + Like(sum, std::log(over.length())));
}

Term LogSumExp(const Over& over, const Terms& at, const Array& x) {
  const Array top = over.Total(kMax, x);
  const Term sum = over(kAdd, at, [&](const Terms& i) { return Apply(kExp, {x(i) - top(i)}); });
  const Term is_infinite = Equal(Apply(kAbs, {top(at)}), Like(sum, HUGE_VAL));
  return Select(is_infinite, top(at), Apply(kLog, {sum}) + top(at));
}

auto PlaceOf(Function extreme) {
  return [=](Op& op) -> Arrays {
    const Array& x = op[0];
    const int axis = ToAxis(op.Int("axis", 0), x.rank());
    Expect(x.shape[axis] > 0, "its axis is empty");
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

// Before opset 13 it runs over every axis from the one named.
Over SoftmaxAxes(Op& op) {
  const int axis = ToAxis(op.Int("axis", op.opset() < 13 ? 1 : -1), op[0].rank());
  return {op, op[0], AxisRange(axis, op.opset() < 13 ? op[0].rank() : axis + 1)};
}

Arrays Softmax(Op& op) {
  const Array& x = op[0];
  const Over over = SoftmaxAxes(op);
  const Array top = over.Total(kMax, x);
  const Array power =
      op.Make(x.shape, [&](const Terms& at) { return Apply(kExp, {x(at) - top(at)}); });
  const Array share =
      op.Make(over.kept(), [&](const Terms& at) { return 1 / over(kAdd, at, power); });
  return {op.Make(x.element, x.shape, [&](const Terms& at) { return power(at) * share(at); })};
}

Arrays LogSoftmax(Op& op) {
  const Array& x = op[0];
  const Over over = SoftmaxAxes(op);
  const Array top = over.Total(kMax, x);
  const Array sum =
      over.Total(kAdd, [&](const Terms& at) { return Apply(kExp, {x(at) - top(at)}); });
  const Array log = op.Make(over.kept(), [&](const Terms& at) { return Apply(kLog, {sum(at)}); });
  return {op.Make(x.element, x.shape, [&](const Terms& at) { return x(at) - top(at) - log(at); })};
}

float Epsilon(Op& op) { return op.Real("epsilon", 1e-5F); }

// Also gives the mean and the inverse of the deviation. What rounding takes from the mean is found
// in a second pass and kept apart, since a row that hardly varies would magnify it.
Arrays Normalise(Op& op, const Over& over, const Array& scale, const std::optional<Array>& bias) {
  const Array& x = op[0];
  Expect(IsReal(x.element), "it is only supported for reals");
  ExpectBroadcastsTo(scale, x.shape);
  if (bias) ExpectBroadcastsTo(*bias, x.shape);
  const Array mean = over.Mean(x);
  const Array rest = over.Mean([&](const Terms& at) { return x(at) - mean(at); });
  const auto centred = [&](const Terms& at) { return x(at) - mean(at) - rest(at); };
  const Array unit = over.ScaleForSquares(centred, std::sqrt(Epsilon(op)));
  const Array variance = over.Mean([&](const Terms& at) { return Square(centred(at) * unit(at)); });
  const Array gain = op.Make(over.kept(), [&](const Terms& at) {
    return unit(at) /
           Apply(kSqrt, {variance(at) + Like(unit(at), Epsilon(op)) * unit(at) * unit(at)});
  });
  const Array y = op.Make(x.element, x.shape, [&](const Terms& at) {
    const Term normal = centred(at) * gain(at);
    return bias ? Apply(kMultiplyAdd, {normal, scale(at), (*bias)(at)}) : normal * scale(at);
  });
  return {y, op.Make(Element::kF32, mean.shape, mean), op.Make(Element::kF32, gain.shape, gain)};
}

Arrays LayerNormalization(Op& op) {
  Expect(op.Int("stash_type", 1) == 1, "its stash_type must be float32");
  const int rank = op[0].rank();
  const Over over(op, op[0], AxisRange(ToAxis(op.Int("axis", -1), rank), rank));
  return Normalise(op, over, op[1], op.Optional(2));
}

Array ByChannel(Op& op, size_t input) {
  const Array vector = op[input].Along(ToAxis(1, op[0].rank()), op[0].rank());
  Expect(vector.size() == op[0].shape[1], "input {} does not have a value for each channel", input);
  return vector;
}

Arrays InstanceNormalization(Op& op) {
  const Over over(op, op[0], AxisRange(2, op[0].rank()));
  return {Normalise(op, over, ByChannel(op, 1), ByChannel(op, 2)).front()};
}

Arrays BatchNormalization(Op& op) {
  op.Ignore("momentum");
  Expect(!op.Flag("training_mode") && op.Flag("is_test", op.opset() >= 7),
         "it is in training mode, which is not supported");
  Expect(op.Flag("spatial", true), "spatial=0 is not supported");
  const Array& x = op[0];
  const auto of_channel = [&](size_t input, const Terms& at) {
    return Cast(ByChannel(op, input)(at), x(at).element());
  };
  const Array gain = op.Make(ByChannel(op, 1).shape, [&](const Terms& at) {
    const Term variance = of_channel(4, at);
    return of_channel(1, at) / Apply(kSqrt, {variance + Like(variance, Epsilon(op))});
  });
  return {op.Make(x.element, x.shape, [&](const Terms& at) {
    return Apply(kMultiplyAdd, {x(at) - of_channel(3, at), gain(at), of_channel(2, at)});
  })};
}

}  // namespace

OperatorTable ReductionOperators() {
  return {{"ArgMax", Discontinuous(PlaceOf(kMax))},
          {"ArgMin", Discontinuous(PlaceOf(kMin))},
          {"BatchNormalization", BatchNormalization},
          {"GlobalAveragePool", Pooled(Average)},
          {"GlobalMaxPool", Pooled(Largest)},
          {"InstanceNormalization", InstanceNormalization},
          {"LayerNormalization", LayerNormalization},
          {"LogSoftmax", LogSoftmax},
          {"ReduceL1", Reduced(SumOfSizes)},
          {"ReduceL2", Reduced(Length)},
          {"ReduceLogSum", Discontinuous(Reduced(LogSum))},
          {"ReduceLogSumExp", Reduced(LogSumExp)},
          {"ReduceMax", Reduced(kMax)},
          {"ReduceMean", Reduced(Average)},
          {"ReduceMin", Reduced(kMin)},
          {"ReduceProd", Reduced(ProductOf)},
          {"ReduceSum", Reduced(kAdd)},
          {"ReduceSumSquare", Reduced(SumOfSquares)},
          {"Softmax", Softmax}};
}

}  // namespace tiletune::model
