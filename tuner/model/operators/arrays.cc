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

std::vector<int> AxesOrAll(Op& op, size_t or_input) {
  const std::optional<Shape> given = op.Ints("axes", or_input);
  return given ? ToAxes(*given, op[0].rank()) : AxisRange(0, op[0].rank());
}

std::vector<int> AxisRange(int first, int end) {
  std::vector<int> axes(std::max(end - first, 0));
  std::iota(axes.begin(), axes.end(), first);
  return axes;
}

Sizes Broadcast(Op& op, const Sizes& a, const Sizes& b) {
  if (a.size() < b.size()) return Broadcast(op, b, a);
  Sizes both = a;
  for (size_t i = a.size() - b.size(); const Size& extent : b) {
    Size& other = both[i++];
    if (other == 1) other = extent;
    if (extent == 1 || other == extent) continue;
    const bool may_be_one = std::ranges::any_of(
        std::array{other, extent}, [](const Size& x) { return !x.is_fixed() && x.low() <= 1; });
    other = op.ExpectEqual(
        other, extent,
        fmt::format("the shapes {} and {} do not broadcast{}", FormatDims(a), FormatDims(b),
                    may_be_one ? ", as it needs a fixed size of 1 for that" : ""),
        /*is_broadcast=*/true);
  }
  return both;
}

Sizes Broadcast(Op& op, const Arrays& arrays) {
  Sizes all;
  for (const Array& array : arrays) all = Broadcast(op, all, array.shape);
  return all;
}

void ExpectBroadcastsTo(Op& op, const Array& array, const Sizes& shape) {
  const Sizes both = Broadcast(op, array.shape, shape);
  if (both == shape) return;
  ExpectSameShape(op, both, shape,
                  fmt::format("the shape {} does not broadcast to {}", FormatDims(array.shape),
                              FormatDims(shape)));
}

Sizes ExpectSameShape(Op& op, const Sizes& a, const Sizes& b, const std::string& otherwise) {
  Expect(a.size() == b.size(), "{}", otherwise);
  Sizes shape;
  for (size_t axis = 0; axis < a.size(); ++axis)
    shape.push_back(op.ExpectEqual(a[axis], b[axis], otherwise));
  return shape;
}

Array Fitted(Op& op, const Array& x, const Sizes& shape, const std::string& otherwise) {
  if (x.shape == shape) return x;
  ExpectSameShape(op, x.shape, shape, otherwise);
  return op.Make(x.element, shape, x);
}

Array Reshaped(Op& op, const Array& x, const Sizes& shape) {
  CheckTensorShape(shape);
  if (ElementCount(shape) == x.size()) return x.As(shape);
  op.ExpectEqual(ElementCount(shape), x.size(),
                 fmt::format("a tensor of shape {} cannot be taken as {}", FormatDims(x.shape),
                             FormatDims(shape)));
  return op.Make(x.element, shape,
                 [&](const Terms& at) { return x.As({x.size()})({OffsetOf(shape, at)}); });
}

Size EachOf(Op& op, const Size& whole, int64_t parts, const std::string& otherwise) {
  Expect(parts > 0, "{}", otherwise);
  op.ExpectAtMost(whole, whole / parts * parts, otherwise);
  return whole / parts;
}

Size AsExtent(Op& op, const Size& size) {
  op.ExpectAtMost(0, size, fmt::format("a tensor would have an extent of {}", size));
  return Max(size, 0);
}

Sizes AllExtents(Op& op, Sizes sizes) {
  for (Size& size : sizes) size = size.is_fixed() ? size : AsExtent(op, size);
  return sizes;
}

Sizes Around(const Sizes& shape, int axis) {
  return {ElementCount(Part(shape, 0, axis)), shape[axis], ElementCount(Part(shape, axis + 1))};
}

void CheckTableSize(int64_t entries) {
  constexpr int64_t kMaxEntries = 1 << 24;
  Expect(entries <= kMaxEntries, Cause::kLimit,
         "it takes {} samples along one axis, and {} is the most", entries, kMaxEntries);
}

void CheckLengths(Op& op, const Array& lengths, const Size& steps) {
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

Array Filled(Op& op, Element element, const Sizes& shape, double value) {
  return op.Make(element, shape, [&](const Terms&) { return LiteralOf(value, element); });
}

Array Listed(Op& op, const Sizes& sizes) {
  if (sizes.is_fixed())
    return op.Make(Tensor{Element::kI64, {std::ssize(sizes)}, std::string(BytesOf(sizes.fixed()))});
  return op.Make(Element::kI64, {sizes.size()}, [&](const Terms& at) {
    return Choose(at[0], Sizes(sizes.size(), 1), [&](size_t i, const Term&) { return sizes[i]; });
  });
}

Array Iota(Op& op, const Size& count) {
  return op.Make(Element::kI32, {count}, [](const Terms& at) { return at[0]; });
}

Array Converted(Op& op, const Array& x, Element element) {
  return x.element == element ? x : op.Make(element, x.shape, x);
}

Array Widened(Op& op, const Array& x) {
  if (x.unrounded) return {*x.unrounded, Element::kF32, x.shape, x.only};
  return x.element == Element::kF16 ? Converted(op, x, Element::kF32) : x;
}

Array DirectOr(Op& op, const std::string& site, const Form& plain,
               const std::function<Array()>& make_direct, bool prefers_direct) {
  if (op.IsConstant(plain.array)) return plain.array;
  Forms forms{site, {plain.name, "direct"}, {plain.array.id}};
  try {
    forms.values.push_back(make_direct().id);
  } catch (const InputError&) {
    return plain.array;  // It is beyond the kernel's limits.
  }
  if (prefers_direct) {
    std::ranges::reverse(forms.names);
    std::ranges::reverse(forms.values);
  }
  const Sizes& shape = plain.array.shape;
  const Array either = op.Make(
      shape, [&](const Terms& /*at*/) { return ReadInOrder(op.graph(), plain.array.id, shape); });
  op.graph().forms(either.id) = forms;
  return either;
}

void MarkSoftmax(Op& op, const Array& weights, const Array& scores, bool is_safe) {
  op.graph().MarkSoftmax(weights.unrounded.value_or(weights.id),
                         {scores.unrounded.value_or(scores.id), is_safe});
}

Array Plus(Op& op, const Array& x, size_t input) {
  return op.Has(input) ? op.Call("Add", {x, op[input]}) : x;
}

Array Sliced(Op& op, const Array& x, int axis, const Size& first, const Size& count) {
  return op.Make(x.element, With(x.shape, axis, count),
                 [&](const Terms& at) { return x(With(at, axis, at[axis] + first)); });
}

Arrays SplitInto(Op& op, const Array& x, int axis, const Sizes& extents) {
  Arrays parts;
  Size start;
  for (const Size& extent : extents) {
    parts.push_back(Sliced(op, x, axis, start, extent));
    start += extent;
  }
  op.ExpectEqual(
      start, x.shape[axis],
      fmt::format("the parts {} do not add up to {}", FormatDims(extents), x.shape[axis]));
  return parts;
}

Array Concatenated(Op& op, const Arrays& parts, int axis) {
  const Array& first = parts.front();
  Sizes shape = first.shape;
  Sizes extents;
  for (const Array& part : parts) {
    const std::string otherwise = fmt::format("the shapes {} and {} cannot be joined",
                                              FormatDims(first.shape), FormatDims(part.shape));
    Expect(axis < part.rank() && axis < first.rank(), "{}", otherwise);
    shape = ExpectSameShape(op, With(shape, axis, 0), With(part.shape, axis, 0), otherwise);
    extents.push_back(part.shape[axis]);
  }
  shape[axis] = std::accumulate(extents.begin(), extents.end(), Size());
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
