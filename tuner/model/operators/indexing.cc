// Operators that take elements from places that another tensor gives.
#include <algorithm>

#include "kernels/ops/serial/top_k.h"
#include "tuner/model/operators/operators.h"
#include "tuner/model/operators/tuples.h"

namespace tiletune::model {
namespace {

Arrays Gather(Op& op) {
  const Array& x = op[0];
  const int axis = ToAxis(op.Int("axis", 0), x.rank());
  const int end = axis + op[1].rank();
  op.CheckIndices(op[1], x.shape[axis]);
  const Shape shape = Joined(Joined(Part(x.shape, 0, axis), op[1].shape), Part(x.shape, axis + 1));
  if (op[1].size() == 0) return {Filled(op, x.element, shape, 0)};
  return {op.Make(x.element, shape, [&](const Terms& at) {
    const Term index = op.Index(op[1](Part(at, axis, end)), x.shape[axis]);
    return x(Joined(Joined(Part(at, 0, axis), {index}), Part(at, end)));
  })};
}

Arrays GatherElements(Op& op) {
  const Array& x = op[0];
  const int axis = ToAxis(op.Int("axis", 0), x.rank());
  Expect(op[1].rank() == x.rank() &&
             std::ranges::equal(With(op[1].shape, axis, 0), x.shape, std::less_equal()),
         "indices of shape {} do not suit {}", FormatDims(op[1].shape), FormatDims(x.shape));
  op.CheckIndices(op[1], x.shape[axis]);
  if (op[1].size() == 0) return {Filled(op, x.element, op[1].shape, 0)};
  return {op.Make(x.element, op[1].shape, [&](const Terms& at) {
    return x(With(at, axis, op.Index(op[1](at), x.shape[axis])));
  })};
}

Arrays GatherNd(Op& op) {
  const Array& x = op[0];
  const Array& tuples = op[1];
  const int last = ToAxis(-1, tuples.rank());
  const int64_t batch = op.Int("batch_dims", 0);
  Expect(batch >= 0 && batch <= last && batch + tuples.shape.back() <= x.rank(),
         "indices of shape {} do not suit {}", FormatDims(tuples.shape), FormatDims(x.shape));
  const int first = static_cast<int>(batch);
  const int end = first + static_cast<int>(tuples.shape.back());
  const Shape places = Part(tuples.shape, 0, last);
  Expect(Broadcast(Part(x.shape, 0, first), Part(places, 0, first)) == Part(places, 0, first),
         "its inputs' batches differ");
  const auto tuple = ReadTuples(op, tuples, Part(x.shape, first, end));
  return {op.Make(x.element, Joined(places, Part(x.shape, end)), [&](const Terms& at) {
    return x(Joined(Joined(Part(at, 0, first), tuple(Part(at, 0, last))), Part(at, last)));
  })};
}

// An index that is out of range leaves its row all off, as ONNX says.
Arrays OneHot(Op& op) {
  const Array& indices = op[0];
  const int axis = ToAxis(op.Int("axis", -1), indices.rank() + 1);
  const double given = op.Known(1).size() == 1 ? op.Known(1).At(0) : 0;
  Expect(given >= 1 && given <= kMaxModelElements, "its depth is not one size");
  const auto depth = static_cast<int64_t>(given);
  const Array values = op[2].As({2});
  const Array wanted = op.Make(Element::kI32, indices.shape, [&](const Terms& at) {
                           const Term index =
                               Min(Max(Cast(indices(at), Element::kI64), -depth - 1), depth);
                           return Select(index < 0, index + depth, index);
                         }).As(Inserted(indices.shape, axis, 1));
  const Array place = Iota(op, depth).Along(axis, wanted.rank());
  return {op.Make(values.element, With(wanted.shape, axis, depth), [&](const Terms& at) {
    return Select(Equal(wanted(at), place(at)), values({1}), values({0}));
  })};
}

Arrays ReverseSequence(Op& op) {
  const Array& x = op[0];
  const int time = ToAxis(op.Int("time_axis", 0), std::min(x.rank(), 2));
  const int batch = ToAxis(op.Int("batch_axis", 1), std::min(x.rank(), 2));
  Expect(time != batch && op[1].shape == Shape{x.shape[batch]},
         "it needs a length for each sequence");
  const int64_t steps = x.shape[time];
  const Array lengths = op[1].Along(batch, x.rank());
  CheckLengths(op, lengths, steps);
  if (steps == 0) return {x};
  const Array sources =
      op.Make(Element::kI32, With(lengths.shape, time, steps), [&](const Terms& at) {
        return Select(at[time] < lengths(at), lengths(at) - 1 - at[time], at[time]);
      });
  return {op.Make(x.element, x.shape, [&](const Terms& at) {
    return x(With(at, time, op.Index(sources(at), steps)));
  })};
}

// The result is sorted in any case.
Arrays TakeTopK(Op& op) {
  op.Ignore("sorted");
  const Array& x = op[0];
  const int axis = ToAxis(op.Int("axis", -1), x.rank());
  const int64_t length = x.shape[axis];
  const int64_t k = op.Has(1) ? op.KnownInt(1) : op.Int("k");
  const bool takes_largest = op.Flag("largest", true);
  Expect(k >= 0 && k <= length, "it takes {} of {} values", k, length);
  Expect(x.element != Element::kBool, "it takes numbers");
  const Shape shape = With(x.shape, axis, k);
  if (ElementCount(shape) == 0)
    return {Filled(op, x.element, shape, 0), Filled(op, Element::kI64, shape, 0)};
  const int last = x.rank() - 1;
  const Array rows = Widened(op, Moved(op, x, axis, last));
  const Workload workload =
      Workload::Make<TopK>(TopKParams{rows.element, x.size() / length, length, k, takes_largest});
  const Array places =
      Moved(op, op.Make({workload, {{"data", rows.id}}}, With(rows.shape, last, k)), last, axis);
  return {op.Make(x.element, shape,
                  [&](const Terms& at) { return x(With(at, axis, op.Index(places(at), length))); }),
          Converted(op, places, Element::kI64)};
}

// Of a constant.
Array PlacesOfNonZeros(Op& op, size_t input) {
  const Tensor& known = op.Known(input);
  std::vector<double> places;
  for (size_t i = 0, size = known.size(); i < size; ++i) {
    if (known.At(i) != 0) places.push_back(static_cast<double>(i));
  }
  return op.Make(VectorOf(Element::kI64, places));
}

Arrays NonZero(Op& op) {
  const Shape& shape = op[0].shape;
  const Array places = PlacesOfNonZeros(op, 0);
  return {op.Make(Element::kI64, {std::ssize(shape), places.size()}, [&](const Terms& at) {
    if (places.size() == 0 || shape.empty()) return Term(0);
    const Terms indices = IndicesOf(shape, op.Index(places(at), op[0].size()));
    return Choose(at[0], Shape(shape.size(), 1),
                  [&](size_t axis, const Term&) { return indices[axis]; });
  })};
}

Arrays Compress(Op& op) {
  const std::optional<int64_t> axis = op.Find<int64_t>("axis");
  return {op.Call("Gather", {axis ? op[0] : op[0].As({op[0].size()}), PlacesOfNonZeros(op, 1)},
                  {{"axis", axis.value_or(0)}})};
}

}  // namespace

std::function<Terms(const Terms&)> ReadTuples(Op& op, const Array& tuples, const Shape& extents) {
  for (int64_t i = 0; const int64_t extent : extents)
    op.CheckIndices(Sliced(op, tuples, tuples.rank() - 1, i++, 1), extent);
  return [&op, tuples, extents](const Terms& at) {
    Terms indices;
    for (const int64_t extent : extents)
      indices.push_back(op.Index(tuples(Joined(at, {indices.size()})), extent));
    return indices;
  };
}

OperatorTable IndexingOperators() {
  return {{"Compress", Compress},
          {"Gather", Gather},
          {"GatherElements", GatherElements},
          {"GatherND", GatherNd},
          {"NonZero", NonZero},
          {"OneHot", Discontinuous(OneHot)},
          {"ReverseSequence", ReverseSequence},
          {"TopK", Discontinuous(TakeTopK)}};
}

}  // namespace tiletune::model
