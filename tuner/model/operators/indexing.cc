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
  const Sizes shape = Joined(Joined(Part(x.shape, 0, axis), op[1].shape), Part(x.shape, axis + 1));
  if (op[1].size() == 0) return {Filled(op, x.element, shape, 0)};
  return {op.Make(x.element, shape, [&](const Terms& at) {
    const Term index = op.Index(op[1](Part(at, axis, end)), x.shape[axis]);
    return x(Joined(Joined(Part(at, 0, axis), {index}), Part(at, end)));
  })};
}

Arrays GatherElements(Op& op) {
  const Array& x = op[0];
  const int axis = ToAxis(op.Int("axis", 0), x.rank());
  ExpectWithin(op, op[1], x, axis,
               fmt::format("indices of shape {} do not suit {}", FormatDims(op[1].shape),
                           FormatDims(x.shape)));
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
  Expect(batch >= 0 && batch <= last && batch + tuples.shape.back().fixed() <= x.rank(),
         "indices of shape {} do not suit {}", FormatDims(tuples.shape), FormatDims(x.shape));
  const int first = static_cast<int>(batch);
  const int end = first + static_cast<int>(tuples.shape.back().fixed());
  const Sizes places = Part(tuples.shape, 0, last);
  ExpectSameShape(op, Broadcast(op, Part(x.shape, 0, first), Part(places, 0, first)),
                  Part(places, 0, first), "its inputs' batches differ");
  const auto tuple = ReadTuples(op, tuples, Part(x.shape, first, end));
  return {op.Make(x.element, Joined(places, Part(x.shape, end)), [&](const Terms& at) {
    return x(Joined(Joined(Part(at, 0, first), tuple(Part(at, 0, last))), Part(at, last)));
  })};
}

// An index that is out of range leaves its row all off, as ONNX says.
Arrays OneHot(Op& op) {
  const Array& indices = op[0];
  const int axis = ToAxis(op.Int("axis", -1), indices.rank() + 1);
  Expect(op[1].size() == 1, "its depth is not one size");
  const Size depth = op.Measure(op.DimNameOf(1), op[1].As({})({}));
  Expect(depth.high() >= 1 && depth.high() <= kMaxModelElements, "its depth is not one size");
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
  Expect(time != batch, "its time and its batch are one axis");
  const Size steps = x.shape[time];
  const Array lengths = Fitted(op, op[1], {x.shape[batch]}, "it needs a length for each sequence")
                            .Along(batch, x.rank());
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
  const Size length = x.shape[axis];
  Expect(!op.Has(1) || op[1].size() == 1, "its input 1 is not one integer");
  const Size given = op.Has(1) ? op.RequiredExtents("k", 1, length).front() : op.Int("k");
  const bool takes_largest = op.Flag("largest", true);
  const std::string otherwise = fmt::format("it takes {} of {} values", given, length);
  op.ExpectAtMost(0, given, otherwise);
  op.ExpectAtMost(given, length, otherwise);
  const Size k = Max(given, 0);
  Expect(x.element != Element::kBool, "it takes numbers");
  const Sizes shape = With(x.shape, axis, k);
  if (ElementCount(shape) == 0)
    return {Filled(op, x.element, shape, 0), Filled(op, Element::kI64, shape, 0)};
  const int last = x.rank() - 1;
  const Array rows = Widened(op, Moved(op, x, axis, last));
  const KernelCall call = CallOf(
      Workload::Make<TopK>(TopKParams{.element = rows.element, .takes_largest = takes_largest}),
      {ElementCount(Part(rows.shape, 0, last)), length, k}, {{"data", rows.id}});
  const Array places = Moved(op, op.Make(call, With(rows.shape, last, k)), last, axis);
  return {op.Make(x.element, shape,
                  [&](const Terms& at) { return x(With(at, axis, op.Index(places(at), length))); }),
          Converted(op, places, Element::kI64)};
}

}  // namespace

void ExpectWithin(Op& op, const Array& indices, const Array& x, int axis,
                  const std::string& otherwise) {
  Expect(indices.rank() == x.rank(), "{}", otherwise);
  for (const int other : Without(AxisRange(0, x.rank()), axis))
    op.ExpectAtMost(indices.shape[other], x.shape[other], otherwise);
}

std::function<Terms(const Terms&)> ReadTuples(Op& op, const Array& tuples, const Sizes& extents) {
  for (int64_t i = 0; const Size& extent : extents)
    op.CheckIndices(Sliced(op, tuples, tuples.rank() - 1, i++, 1), extent);
  return [&op, tuples, extents](const Terms& at) {
    Terms indices;
    for (const Size& extent : extents)
      indices.push_back(op.Index(tuples(Joined(at, {indices.size()})), extent));
    return indices;
  };
}

OperatorTable IndexingOperators() {
  return {{"Gather", Gather},
          {"GatherElements", GatherElements},
          {"GatherND", GatherNd},

          {"OneHot", Discontinuous(OneHot)},
          {"ReverseSequence", ReverseSequence},
          {"TopK", Discontinuous(TakeTopK)}};
}

}  // namespace tiletune::model
