// Softmax, and the normalisations.
#include <cmath>

#include "tuner/model/operators/over.h"

namespace tiletune::model {
namespace {

using enum Function;

// Before opset 13 it runs over every axis from the one named.
Over SoftmaxAxes(Op& op) {
  const int axis = ToAxis(op.Int("axis", op.opset() < 13 ? 1 : -1), op[0].rank());
  return {op, op[0], AxisRange(axis, op.opset() < 13 ? op[0].rank() : axis + 1)};
}

Arrays Softmax(Op& op) {
  const Array& x = op[0];
  const Over over = SoftmaxAxes(op);
  const Array top = over.Total(kMax, x);
  const Array power = op.Make(x.shape, [&](const Terms& at) { return ExpBelow(x(at), top(at)); });
  const Array share =
      op.Make(over.kept(), [&](const Terms& at) { return 1 / over(kAdd, at, power); });
  const Array y =
      op.Make(x.element, x.shape, [&](const Terms& at) { return power(at) * share(at); });
  if (over.kept() == With(x.shape, x.rank() - 1, 1)) MarkSoftmax(op, y, x, false);
  return {y};
}

Arrays LogSoftmax(Op& op) {
  const Array& x = op[0];
  const Over over = SoftmaxAxes(op);
  const Array top = over.Total(kMax, x);
  // The largest term is 1, and beside it the rest would be lost.
  const Array log = op.Make(over.kept(), [&](const Terms& outer) {
    const auto is_top = [&](const Terms& at) { return Equal(x(at) - top(at), 0); };
    const Term rest = over(kAdd, outer, [&](const Terms& at) {
      return Select(is_top(at), 0, ExpBelow(x(at), top(at)));
    });
    const Term tops =
        over(kAdd, outer, [&](const Terms& at) { return Cast(is_top(at), rest.element()); });
    return Apply(kLog1p, {rest + (tops - 1)});
  });
  return {op.Make(x.element, x.shape, [&](const Terms& at) { return x(at) - top(at) - log(at); })};
}

float Epsilon(Op& op) { return op.Real("epsilon", 1e-5F); }

// What rounding takes from the mean is found in a second pass and kept apart, since a row that
// hardly varies would magnify it.
Formula Centred(const Over& over, const Array& x, const Array& mean) {
  const Array rest = over.Mean([&](const Terms& at) { return x(at) - mean(at); });
  return [=](const Terms& at) { return x(at) - mean(at) - rest(at); };
}

// Of the mean square, plus epsilon.
Array InverseRoot(Op& op, const Over& over, const Formula& x) {
  const Array unit = over.ScaleForSquares(x, std::sqrt(Epsilon(op)));
  const Array square = over.Mean([&](const Terms& at) { return Square(x(at) * unit(at)); });
  return op.Make(over.kept(), [&](const Terms& at) {
    return unit(at) /
           Apply(kSqrt, {square(at) + Like(unit(at), Epsilon(op)) * unit(at) * unit(at)});
  });
}

void ExpectStashInFloats(Op& op) {
  Expect(op.Int("stash_type", 1) == 1, Cause::kUnsupported, "its stash_type must be float32");
}

Over LastAxes(Op& op) {
  ExpectStashInFloats(op);
  return {op, op[0], AxisRange(ToAxis(op.Int("axis", -1), op[0].rank()), op[0].rank())};
}

// Also gives the mean and the inverse of the deviation.
Arrays Normalise(Op& op, const Array& x, const Over& over, const Array& scale,
                 const std::optional<Array>& bias) {
  Expect(IsReal(x.element), Cause::kUnsupported, "it is only supported for reals");
  ExpectBroadcastsTo(op, scale, x.shape);
  if (bias) ExpectBroadcastsTo(op, *bias, x.shape);
  const Array mean = over.Mean(x);
  const Formula centred = Centred(over, x, mean);
  const Array gain = InverseRoot(op, over, centred);
  const Array y = op.Make(x.element, x.shape, [&](const Terms& at) {
    const Term normal = centred(at) * gain(at);
    return bias ? Apply(kMultiplyAdd, {normal, scale(at), (*bias)(at)}) : normal * scale(at);
  });
  return {y, op.Make(Element::kF32, mean.shape, mean), op.Make(Element::kF32, gain.shape, gain)};
}

Arrays LayerNormalization(Op& op) {
  return Normalise(op, op[0], LastAxes(op), op[1], op.Optional(2));
}

Array ByChannel(Op& op, size_t input) {
  const Array vector = op[input].Along(ToAxis(1, op[0].rank()), op[0].rank());
  op.ExpectEqual(vector.size(), op[0].shape[1],
                 fmt::format("input {} does not have a value for each channel", input));
  return vector;
}

Arrays InstanceNormalization(Op& op) {
  const Over over(op, op[0], AxisRange(2, op[0].rank()));
  return {Normalise(op, op[0], over, ByChannel(op, 1), ByChannel(op, 2)).front()};
}

Arrays BatchNormalization(Op& op) {
  op.Ignore("momentum");
  Expect(!op.Flag("training_mode") && op.Flag("is_test", op.opset() >= 7), Cause::kUnsupported,
         "it is in training mode, which is not supported");
  Expect(op.Flag("spatial", true), Cause::kUnsupported, "spatial=0 is not supported");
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

Arrays Hardmax(Op& op) {
  const Array& x = op[0];
  const int axis = ToAxis(op.Int("axis", op.opset() < 13 ? 1 : -1), x.rank());
  Sizes shape = Around(x.shape, axis);
  if (op.opset() < 13) shape = {shape[0], shape[1] * shape[2], 1};
  if (x.size() == 0) return {x};
  Array rows = x.As(shape);
  // ArgMax refuses an empty axis, which here only makes the result empty.
  if (shape[1].low() == 0) {
    rows = op.Make(x.element, With(shape, 1, Max(shape[1], 1)), [&](const Terms& at) {
      return Guarded(at[1], shape[1], rows(at), Like(rows(at), 0));
    });
  }
  const Array best =
      Converted(op, op.Call("ArgMax", {rows}, {{"axis", int64_t{1}}}), Element::kI32);
  const Array place = Iota(op, shape[1]).Along(1, 3);
  return {op.Make(x.element, shape, [&](const Terms& at) {
              return Equal(best(at), place(at));
            }).As(x.shape)};
}

// Also gives the inverse of the root.
Arrays RmsNormalization(Op& op) {
  const Array& x = op[0];
  Expect(IsReal(x.element), Cause::kUnsupported, "it is only supported for reals");
  const Over over = LastAxes(op);
  ExpectBroadcastsTo(op, op[1], x.shape);
  const Array gain = InverseRoot(op, over, x);
  const Array y = op.Make(op[1].element, x.shape, [&](const Terms& at) {
    return Cast(x(at) * gain(at), op[1](at).element()) * op[1](at);
  });
  return {y, Converted(op, gain, Element::kF32)};
}

// Before opset 21 the scale and the bias are by group, and not by channel.
Arrays GroupNormalization(Op& op) {
  ExpectStashInFloats(op);
  const Array& x = op[0];
  const int64_t groups = op.Int("num_groups");
  const Sizes around = Around(x.shape, ToAxis(1, x.rank()));
  const Size channels =
      EachOf(op, around[1], groups,
             fmt::format("its {} channels do not make {} groups", around[1], groups));
  const Array grouped = Reshaped(op, x, {around[0], groups, channels, around[2]});
  const Sizes each = {groups, op.opset() < 21 ? 1 : channels, 1};
  const Arrays results = Normalise(op, grouped, Over(op, grouped, {2, 3}),
                                   Reshaped(op, op[1], each), Reshaped(op, op[2], each));
  return {Reshaped(op, results.front(), x.shape)};
}

Arrays LpNormalization(Op& op) {
  const Array x = Widened(op, op[0]);
  const int64_t p = op.Int("p", 2);
  Expect(p == 1 || p == 2, "its p is neither 1 nor 2");
  const Array norm =
      op.Call(p == 1 ? "ReduceL1" : "ReduceL2", {x}, {{"axes", Shape{op.Int("axis", -1)}}});
  return {op.Make(op[0].element, x.shape, [&](const Terms& at) {
    return Select(Equal(norm(at), 0), 0, x(at) / norm(at));
  })};
}

Arrays MeanVarianceNormalization(Op& op) {
  const Array& x = op[0];
  Expect(IsReal(x.element), Cause::kUnsupported, "it is only supported for reals");
  const std::vector<int> axes = ToAxes(op.Ints("axes").value_or(Shape{0, 2, 3}), x.rank());
  const Over over(op, x, axes.empty() ? AxisRange(0, x.rank()) : axes);
  const Formula centred = Centred(over, x, over.Mean(x));
  const Array variance = over.Mean([&](const Terms& at) { return Square(centred(at)); });
  return {op.Make(x.element, x.shape, [&](const Terms& at) {
    return centred(at) /
           (Apply(kSqrt, {variance(at)}) + Like(variance(at), op.Real("epsilon", 1e-9F)));
  })};
}

}  // namespace

OperatorTable NormOperators() {
  return {{"BatchNormalization", BatchNormalization},
          {"GroupNormalization", GroupNormalization},
          {"Hardmax", Discontinuous(Hardmax)},
          {"InstanceNormalization", InstanceNormalization},
          {"LayerNormalization", LayerNormalization},
          {"LogSoftmax", LogSoftmax},
          {"LpNormalization", Discontinuous(LpNormalization)},
          {"MeanVarianceNormalization", Discontinuous(MeanVarianceNormalization)},
          {"RMSNormalization", RmsNormalization},
          {"SimplifiedLayerNormalization", RmsNormalization},
          {"Softmax", Softmax}};
}

}  // namespace tiletune::model
