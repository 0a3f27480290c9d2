#include "tuner/model/operators/arrays.h"

#include <algorithm>
#include <numeric>

#include "tuner/model/onnx/onnx_file.h"

namespace tiletune::model {

int ToAxis(int64_t axis, int rank) {
  Expect(axis >= -rank && axis < rank, "a tensor of rank {} has no axis {}", rank, axis);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

std::vector<int> ToAxes(const Shape& axes, int rank) {
  std::vector<int> found;
  for (const int64_t axis : axes) {
    Expect(std::ranges::count(found, ToAxis(axis, rank)) == 0, "it names axis {} twice", axis);
    found.push_back(ToAxis(axis, rank));
  }
  return found;
}

std::vector<int> AxisRange(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Shape Broadcast(const Shape& a, const Shape& b) {
  if (a.size() < b.size()) return Broadcast(b, a);
  Shape both = a;
  for (size_t i = a.size() - b.size(); const int64_t extent : b) {
    Expect(extent == 1 || both[i] == 1 || both[i] == extent,
           "the shapes {} and {} do not broadcast", FormatDims(a), FormatDims(b));
    both[i] = extent == 1 ? both[i] : extent;
    ++i;
  }
  return both;
}

Shape Broadcast(const Arrays& arrays) {
  Shape all;
  for (const Array& array : arrays) all = Broadcast(all, array.shape);
  return all;
}

void ExpectBroadcastsTo(const Array& array, const Shape& shape) {
  Expect(Broadcast(array.shape, shape) == shape, "the shape {} does not broadcast to {}",
         FormatDims(array.shape), FormatDims(shape));
}

Shape Around(const Shape& shape, int axis) {
  return {ElementCount(Part(shape, 0, axis)), shape[axis], ElementCount(Part(shape, axis + 1))};
}

void CheckTableSize(int64_t entries) {
  constexpr int64_t kMaxEntries = 1 << 24;
  Expect(entries <= kMaxEntries, Cause::kLimit,
         "it takes {} samples along one axis, and {} is the most", entries, kMaxEntries);
}

void CheckLengths(Op& op, const Array& lengths, int64_t steps) {
  op.Check(
      lengths.shape,
      [&](const Terms& at) { return (-1 < lengths(at)) & (lengths(at) < steps + 1); },
      fmt::format("has a length outside 0 to {}", steps));
}

Element ElementFor(int64_t onnx_type) {
  const std::optional<Element> element = ElementOfOnnx(onnx_type);
  Expect(element.has_value(), Cause::kUnsupported, "{} is not supported",
         NameOfOnnxType(onnx_type));
  return *element;
}

Tensor VectorOf(Element element, const std::vector<double>& values) {
  return Tabulate(element, {std::ssize(values)}, [&](size_t i) { return values[i]; });
}

Array Filled(Op& op, Element element, const Shape& shape, double value) {
  return op.Make(element, shape, [&](const Terms&) { return LiteralOf(value, element); });
}

Array Iota(Op& op, int64_t count) {
  return op.Make(Element::kI32, {count}, [](const Terms& at) { return at[0]; });
}

Array Converted(Op& op, const Array& x, Element element) {
  return x.element == element ? x : op.Make(element, x.shape, x);
}

Array Widened(Op& op, const Array& x) {
  if (x.unrounded) return {*x.unrounded, Element::kF32, x.shape, x.only};
  return x.element == Element::kF16 ? Converted(op, x, Element::kF32) : x;
}

Array Plus(Op& op, const Array& x, size_t input) {
  return op.Has(input) ? op.Call("Add", {x, op[input]}) : x;
}

Array Sliced(Op& op, const Array& x, int axis, int64_t first, int64_t count) {
  return op.Make(x.element, With(x.shape, axis, count),
                 [&](const Terms& at) { return x(With(at, axis, at[axis] + first)); });
}

Arrays SplitInto(Op& op, const Array& x, int axis, const Shape& extents) {
  Arrays parts;
  int64_t start = 0;
  for (const int64_t extent : extents) {
    parts.push_back(Sliced(op, x, axis, start, extent));
    start += extent;
  }
  Expect(start == x.shape[axis], "the parts {} do not add up to {}", FormatDims(extents),
         x.shape[axis]);
  return parts;
}

Array Concatenated(Op& op, const Arrays& parts, int axis) {
  const Array& first = parts.front();
  Shape extents;
  for (const Array& part : parts) {
    Expect(axis < part.rank() && axis < first.rank() &&
               With(part.shape, axis, 0) == With(first.shape, axis, 0),
           "the shapes {} and {} cannot be joined", FormatDims(first.shape),
           FormatDims(part.shape));
    extents.push_back(part.shape[axis]);
  }
  const Shape shape = With(first.shape, axis, std::reduce(extents.begin(), extents.end()));
  return op.Make(first.element, shape, [&](const Terms& at) {
    return Choose(at[axis], extents, [&](size_t which, const Term& within) {
      return parts[which](With(at, axis, within));
    });
  });
}

Array Moved(Op& op, const Array& x, int from, int to) {
  if (from == to) return x;
  return Transposed(op, x, Inserted(Without(AxisRange(0, x.rank()), from), to, from));
}

Array Transposed(Op& op, const Array& x, const std::vector<int>& order) {
  const Map turned = Transpose({x.shape, x(PositionsIn(x.shape))}, order);
  return op.Make(x.element, turned.shape, [&](const Terms& /*at*/) { return turned.term; });
}

}  // namespace tiletune::model
