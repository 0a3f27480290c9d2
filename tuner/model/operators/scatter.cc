// Operators that put elements in places that another tensor gives.
#include <algorithm>

#include "kernels/ops/serial/scatter.h"
#include "tuner/model/operators/operators.h"
#include "tuner/model/operators/tuples.h"

namespace tiletune::model {
namespace {

using enum Function;

// `places` gives the row of `data` for each place in the shape, which has a row of `updates`.
Array ScatterRows(Op& op, const Array& data, const Sizes& shape, const Formula& place,
                  const Array& updates, std::optional<Function> combine) {
  Expect(data.element == updates.element, "its updates are not of its data's type");
  if (updates.size() == 0) return data;
  const bool are_bools = data.element == Element::kBool;
  if (are_bools && combine) combine = combine == kAdd || combine == kMax ? kMax : kMin;
  const auto numbers = [&](const Array& x) {
    return are_bools ? Converted(op, x, Element::kU8) : Widened(op, x);
  };
  const Array rows = numbers(data);
  const Size width = ElementCount(Part(updates.shape, static_cast<int>(shape.size())));
  const KernelCall call =
      CallOf(Workload::Make<Scatter>(ScatterParams{.element = rows.element, .combine = combine}),
             {data.size() / width, ElementCount(shape), width},
             {{"data", rows.id},
              {"places", op.Make(Element::kI32, shape, place).id},
              {"updates", numbers(updates).id}});
  return Converted(op, op.Make(call, data.shape), data.element);
}

// Integers are rounded down.
Array ScatterMean(Op& op, const Array& data, const Sizes& shape, const Formula& place,
                  const Array& updates) {
  const Element wide = IsReal(data.element) ? Element::kF64 : Element::kI64;
  const Array sums =
      ScatterRows(op, Converted(op, data, wide), shape, place, Converted(op, updates, wide), kAdd);
  const Array counts = ScatterRows(op, Filled(op, wide, data.shape, 1), shape, place,
                                   Filled(op, wide, updates.shape, 1), kAdd);
  return op.Make(data.element, data.shape, [&](const Terms& at) {
    const Term mean = sums(at) / counts(at);
    return IsReal(wide) ? mean : Select(sums(at) < mean * counts(at), mean - 1, mean);
  });
}

std::string ReductionOf(Op& op) {
  return op.Choice("reduction", {"none", "add", "mul", "min", "max", "mean"});
}

// With the node's data.
Arrays ScatterAndReduce(Op& op, const Sizes& shape, const Formula& place, const Array& updates) {
  static const std::map<std::string, std::optional<Function>> kFunctions = {
      {"none", std::nullopt}, {"add", kAdd}, {"mul", kMul}, {"min", kMin}, {"max", kMax}};
  if (ReductionOf(op) == "mean") return {ScatterMean(op, op[0], shape, place, updates)};
  return {ScatterRows(op, op[0], shape, place, updates, kFunctions.at(ReductionOf(op)))};
}

// The places of a slice, along one axis.
struct Stride {
  int64_t start;
  int64_t step = 1;
  int64_t count = 1;
};

// If the tuples are all the places of a slice, in order. An assignment to one is exported so.
std::optional<std::vector<Stride>> FindSlice(const Tensor& tuples, int64_t count,
                                             const Shape& extents) {
  const int64_t rank = std::ssize(extents);
  const auto index = [&](int64_t tuple, int64_t axis) {
    return (ReadNumber(tuples, tuple * rank + axis).whole + extents[axis]) % extents[axis];
  };
  std::vector<Stride> slice(rank);
  int64_t inner = 1;
  for (int64_t axis = rank - 1; axis >= 0; inner *= slice[axis--].count) {
    Stride& s = slice[axis] = {index(0, axis)};
    while (s.count * inner < count &&
           index(s.count * inner, axis) > index((s.count - 1) * inner, axis))
      ++s.count;
    if (s.count > 1) s.step = index(inner, axis) - s.start;
    for (int64_t tuple = 0; tuple < count; ++tuple) {
      if (index(tuple, axis) != s.start + tuple / inner % s.count * s.step) return std::nullopt;
    }
  }
  return inner == count ? std::optional(slice) : std::nullopt;
}

Array AssignToSlice(Op& op, const Array& data, const std::vector<Stride>& slice,
                    const Array& updates) {
  Sizes shape = data.shape;
  for (size_t axis = 0; axis < slice.size(); ++axis) shape[axis] = slice[axis].count;
  return op.Make(data.element, data.shape, [&](const Terms& at) {
    Terms within = at;
    for (size_t axis = 0; axis < slice.size(); ++axis)
      within[axis] = FloorDivide(at[axis] - slice[axis].start, slice[axis].step);
    Term value = updates.As(shape)(within);
    for (size_t axis = slice.size(); axis-- > 0;) {
      const auto [start, step, count] = slice[axis];
      value = Guarded(at[axis] - start, count * step,
                      Guarded(Remainder(at[axis] - start, step), 1, value, data(at)), data(at));
    }
    return value;
  });
}

Arrays ScatterNd(Op& op) {
  const Array& data = op[0];
  const Array& tuples = op[1];
  const Sizes shape = Part(tuples.shape, 0, ToAxis(-1, tuples.rank()));
  const auto rank = static_cast<int>(std::min<int64_t>(tuples.shape.back().fixed(), data.rank()));
  const std::string otherwise =
      fmt::format("indices of shape {} and updates of {} do not suit {}", FormatDims(tuples.shape),
                  FormatDims(op[2].shape), FormatDims(data.shape));
  Expect(rank == tuples.shape.back(), "{}", otherwise);
  const Array updates = Fitted(op, op[2], Joined(shape, Part(data.shape, rank)), otherwise);
  const Sizes extents = Part(data.shape, 0, rank);
  const auto tuple = ReadTuples(op, tuples, extents);
  if (ReductionOf(op) == "none" && op.IsConstant(tuples) && extents.is_fixed() &&
      updates.size() != 0) {
    if (const auto slice =
            FindSlice(*op.Peek(tuples), ElementCount(shape).fixed(), extents.fixed()))
      return {AssignToSlice(op, data, *slice, updates)};
  }
  return ScatterAndReduce(
      op, shape, [&](const Terms& at) { return OffsetOf(extents, tuple(at)); }, updates);
}

Arrays ScatterElements(Op& op) {
  const Array& data = op[0];
  const Array& indices = op[1];
  const int axis = ToAxis(op.Int("axis", 0), data.rank());
  const std::string otherwise =
      fmt::format("indices of shape {} and updates of {} do not suit {}", FormatDims(indices.shape),
                  FormatDims(op[2].shape), FormatDims(data.shape));
  ExpectWithin(op, indices, data, axis, otherwise);
  const Array updates = Fitted(op, op[2], indices.shape, otherwise);
  op.CheckIndices(indices, data.shape[axis]);
  return ScatterAndReduce(
      op, indices.shape,
      [&](const Terms& at) {
        return OffsetOf(data.shape, With(at, axis, op.Index(indices(at), data.shape[axis])));
      },
      updates);
}

Arrays MaxUnpool(Op& op) {
  const Array& x = op[0];
  const Shape taps = op.RequiredInts("kernel_shape");
  const size_t rank = taps.size();
  const Shape strides = op.Ints("strides").value_or(Shape(rank, 1));
  const Shape pads = op.Ints("pads").value_or(Shape(2 * rank, 0));
  Expect(x.shape.size() == rank + 2 && strides.size() == rank && pads.size() == 2 * rank,
         "its window does not suit its inputs");
  ExpectSameShape(op, op[1].shape, x.shape, "it does not have an index for each value");
  Sizes shape = x.shape;
  for (size_t i = 0; i < rank; ++i) {
    CheckTensorShape({taps[i], strides[i]});
    CheckTensorShape({pads[i], pads[rank + i]});
    shape[i + 2] = (shape[i + 2] - 1) * strides[i] + taps[i] - pads[i] - pads[rank + i];
  }
  const Array zeros =
      Filled(op, x.element, AllExtents(op, op.Extents("output_shape", 2).value_or(shape)), 0);
  op.CheckIndices(op[1], zeros.size());
  return {ScatterRows(
      op, zeros, x.shape, [&](const Terms& at) { return op.Index(op[1](at), zeros.size()); }, x,
      std::nullopt)};
}

Arrays TensorScatter(Op& op) {
  const Array& cache = op[0];
  const Array& update = op[1];
  const int axis = ToAxis(op.Int("axis", -2), cache.rank());
  const Size room = cache.shape[axis];
  const std::string otherwise = fmt::format("an update of shape {} does not suit {}",
                                            FormatDims(update.shape), FormatDims(cache.shape));
  Expect(axis > 0 && update.rank() == cache.rank(), "{}", otherwise);
  ExpectSameShape(op, With(update.shape, axis, room), cache.shape, otherwise);
  const Size length = update.shape[axis];
  op.ExpectAtMost(length, room, otherwise);
  const bool wraps = op.Choice("mode", {"linear", "circular"}) == "circular";
  const Array start = op.Has(2) ? Reshaped(op, op[2], {cache.shape[0]}).Along(0, cache.rank())
                                : Filled(op, Element::kI64, {}, 0);
  op.Check(
      start.shape,
      [&](const Terms& at) {
        return (-1 < start(at)) & (start(at) < (wraps ? INT64_MAX : room - length + 1));
      },
      "writes outside its cache");
  if (update.size() == 0) return {cache};
  const Array source =
      op.Make(Element::kI32, With(With(Sizes(cache.rank(), 1), 0, start.size()), axis, room),
              [&](const Terms& at) {
                const Term offset = at[axis] - (start(at) - start(at) / room * room);
                return Select(offset < 0, offset + room, offset);
              });
  return {op.Make(cache.element, cache.shape, [&](const Terms& at) {
    return Select(source(at) < length,
                  update(With(at, axis, op.Index(Min(source(at), length - 1), length))), cache(at));
  })};
}

}  // namespace

OperatorTable ScatterOperators() {
  return {{"MaxUnpool", MaxUnpool},
          {"Scatter", ScatterElements},
          {"ScatterElements", ScatterElements},
          {"ScatterND", ScatterNd},
          {"TensorScatter", TensorScatter}};
}

}  // namespace tiletune::model
