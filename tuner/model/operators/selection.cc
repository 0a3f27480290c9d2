// Operators that keep some of their input, so that the data decides how long the result is.

#include "kernels/ops/serial/non_zero.h"
#include "kernels/ops/serial/suppression.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

// Slices are sorted once for each of their elements.
constexpr int64_t kMaxSortedWidth = 256;

// From a kernel's output, which has a count and then so many places.
Array CountedPlaces(Op& op, const KernelCall& call, const Size& room) {
  const Array counted = op.Make(call, {1 + room});
  const Size count = Min(op.Measure(op.OwnDimName(), counted({0}), room), room);
  return Sliced(op, counted, 0, 1, count);
}

// Counted through the whole tensor, as int32s.
Array PlacesWhere(Op& op, const Sizes& shape, const Formula& holds) {
  const Array flags = op.Make(shape, holds);
  if (flags.size() == 0) return Iota(op, 0);
  return CountedPlaces(op, CallOf(Workload::Make<NonZero>(0), {flags.size()}, {{"data", flags.id}}),
                       flags.size());
}

Array PlacesOfNonZeros(Op& op, const Array& x) {
  return PlacesWhere(op, x.shape, [&](const Terms& at) { return Cast(x(at), Element::kBool); });
}

// The indices of each place in a tensor of this shape, which lie along `axis` of the result.
Array Unravelled(Op& op, const Array& places, const Sizes& shape, int axis) {
  return op.Make(Element::kI64, Inserted(places.shape, axis, shape.size()), [&](const Terms& at) {
    if (places.size() == 0 || shape.empty()) return Term(0);
    const Terms indices = IndicesOf(shape, op.Index(places({at[1 - axis]}), ElementCount(shape)));
    return Choose(at[axis], Sizes(shape.size(), 1),
                  [&](size_t i, const Term&) { return indices[i]; });
  });
}

Arrays FindNonZeros(Op& op) {
  return {Unravelled(op, PlacesOfNonZeros(op, op[0]), op[0].shape, 0)};
}

Array Taken(Op& op, const Array& x, const Array& places, int64_t axis = 0) {
  return op.Call("Gather", {x, places}, {{"axis", axis}});
}

Arrays Compress(Op& op) {
  const std::optional<int64_t> given = op.Find<int64_t>("axis");
  const Array x = given ? op[0] : op[0].As({op[0].size()});
  const int axis = ToAxis(given.value_or(0), x.rank());
  // As in ONNX Runtime, conditions past the axis's end count for nothing.
  const Array is_kept =
      Sliced(op, op[1].As({op[1].size()}), 0, 0, Min(op[1].size(), x.shape[axis]));
  return {Taken(op, x, PlacesOfNonZeros(op, is_kept), axis)};
}

// Of a vector, from the least value up. Of equal ones the earlier comes first.
Array SortedOrder(Op& op, const Array& keys) {
  const Array numbers = keys.element == Element::kBool ? Converted(op, keys, Element::kU8) : keys;
  return op.Call("TopK", {numbers, Listed(op, {keys.size()})}, {{"largest", int64_t{0}}}, 1);
}

Array Inverse(Op& op, const Array& order) {
  return op.Call("ScatterElements",
                 {order, order, Converted(op, Iota(op, order.size()), order.element)});
}

// The rows are sorted, and each that differs from the one before starts a group.
Arrays Unique(Op& op) {
  const std::optional<int64_t> given = op.Find<int64_t>("axis");
  const Array x = given ? op[0] : op[0].As({op[0].size()});
  const int axis = ToAxis(given.value_or(0), x.rank());
  const Size length = x.shape[axis];
  const int64_t width = ElementCount(Without(x.shape, axis)).fixed();
  Expect(width <= kMaxSortedWidth, Cause::kLimit, "its slices have over {} elements",
         kMaxSortedWidth);
  const Array rows = Moved(op, x, axis, 0).As({length, width});
  Array order = Converted(op, Iota(op, length), Element::kI64);
  for (int64_t column = width; column-- > 0;)
    order = Taken(op, order,
                  SortedOrder(op, Taken(op, Sliced(op, rows, 1, column, 1).As({length}), order)));
  const Array sorted = Taken(op, rows, order);
  const Array is_first = op.Make({length}, [&](const Terms& at) {
    const Term differs = Reduce(Function::kMax, {width}, [&](const Terms& i) {
      return Guarded(at[0] - 1, length, !Equal(sorted({at[0], i[0]}), sorted({at[0] - 1, i[0]})),
                     1);
    });
    return differs | Equal(Cast(at[0], Element::kI32), 0);
  });
  const Array starts = PlacesOfNonZeros(op, is_first);
  Array firsts = Taken(op, order, starts);
  Array counts = op.Make(Element::kI64, starts.shape, [&](const Terms& at) {
    return Guarded(at[0] + 1, starts.size(), starts({at[0] + 1}), length) - starts(at);
  });
  const Array ranks = op.Call("CumSum", {Converted(op, is_first, Element::kI64), Listed(op, {0})});
  Array groups = Taken(op, op.Make({length}, [&](const Terms& at) { return ranks(at) - 1; }),
                       Inverse(op, order));
  if (!op.Flag("sorted", true)) {
    const Array by_appearance = SortedOrder(op, firsts);
    firsts = Taken(op, firsts, by_appearance);
    counts = Taken(op, counts, by_appearance);
    groups = Taken(op, Inverse(op, by_appearance), groups);
  }
  return {Taken(op, x, firsts, axis), firsts, groups, counts};
}

// As the kernel takes them, from either of ONNX's forms.
Array CornersAndAreas(Op& op, const Array& boxes) {
  const bool has_centres = op.Flag("center_point_box");
  return op.Make(With(boxes.shape, 2, Suppression::kBoxValues), [&](const Terms& at) {
    const auto edge = [&](int axis, bool is_far) {
      const Term a = boxes(With(at, 2, axis));
      const Term b = boxes(With(at, 2, 2 + axis));
      if (has_centres) return a + b * Like(b, is_far ? 0.5 : -0.5);
      return is_far ? Max(a, b) : Min(a, b);
    };
    const auto side = [&](int axis) {
      return has_centres ? boxes(With(at, 2, 2 + axis)) : edge(axis, true) - edge(axis, false);
    };
    const Terms values = {edge(0, false), edge(1, false), edge(0, true), edge(1, true),
                          side(0) * side(1)};
    return Choose(at[2], Sizes(values.size(), 1), [&](size_t i, const Term&) { return values[i]; });
  });
}

Arrays NonMaxSuppression(Op& op) {
  const std::string otherwise = fmt::format("boxes of shape {} do not suit scores of {}",
                                            FormatDims(op[0].shape), FormatDims(op[1].shape));
  Expect(op[1].rank() == 3 && IsReal(op[0].element), "{}", otherwise);
  const Array scores = Converted(op, op[1], Element::kF32);
  const Sizes& s = scores.shape;
  const Array boxes = Fitted(op, Converted(op, op[0], Element::kF32), {s[0], s[2], 4}, otherwise);
  const auto scalar = [&](size_t input, Element element) {
    return op.Has(input) ? Cast(op[input].As({})({}), element) : LiteralOf(0, element);
  };
  const Term overlap = scalar(3, Element::kF32);
  op.Check(
      {}, [&](const Terms&) { return !((overlap < 0) | (1 < overlap)); },
      "has an iou_threshold outside 0 to 1");
  const Array limit = op.Make(
      Element::kI32, {}, [&](const Terms&) { return Min(Max(scalar(2, Element::kI64), 0), s[2]); });
  const Size room = op.KnownSize(limit).value_or(s[2]);
  const Array candidates = op.Make(s, [&](const Terms& at) {
    return op.Has(4) ? scalar(4, Element::kF32) < scores(at) : LiteralOf(1, Element::kBool);
  });
  const Array corners = CornersAndAreas(op, boxes);
  if (scores.size() == 0 || room == 0) return {Filled(op, Element::kI64, {0, 3}, 0)};
  const KernelCall call =
      CallOf(Workload::Make<Suppression>(SuppressionParams()), Joined(s, {room}),
             {{"boxes", corners.id},
              {"scores", scores.id},
              {"candidates", candidates.id},
              {"limit", limit.id},
              {"overlap", op.Make({}, [&](const Terms&) { return overlap; }).id}});
  return {Unravelled(op, CountedPlaces(op, call, s[0] * s[1] * room), s, 1)};
}

}  // namespace

OperatorTable SelectionOperators() {
  return {{"Compress", Compress},
          {"NonMaxSuppression", Discontinuous(NonMaxSuppression)},
          {"NonZero", Discontinuous(FindNonZeros)},
          {"Unique", Discontinuous(Unique)}};
}

}  // namespace tiletune::model
