// Operators that only move elements.

#include <algorithm>
#include <numeric>

#include "common/arithmetic.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

Arrays Dropout(Op& op) {
  for (const char* attribute : {"seed", "ratio"}) op.Ignore(attribute);
  const auto is_zero = [&](size_t input) {
    return op.Known(input).size() == 1 && op.Known(input).At(0) == 0;
  };
  const bool trains = op.Has(2) ? !is_zero(2) : !op.Flag("is_test", op.opset() >= 7);
  Expect(!trains || (op.Has(1) && is_zero(1)), Cause::kUnsupported,
         "it is in training mode, which is not supported");
  const Element mask = op.opset() < 10 ? op[0].element : Element::kBool;
  return {op[0], op.Make(mask, op[0].shape, [](const Terms&) { return 1; })};
}

Arrays Reshape(Op& op) {
  const Array& x = op[0];
  Shape shape = op.RequiredInts("shape", 1);
  const bool zero_is_zero = op.Flag("allowzero");
  for (int axis = 0; int64_t& extent : shape) {
    if (extent == 0 && !zero_is_zero) extent = x.shape[ToAxis(axis, x.rank())];
    ++axis;
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    CheckTensorShape(shape);
    *open = x.size() / std::max<int64_t>(ElementCount(shape), 1);
  }
  return {x.As(shape)};
}

Arrays Flatten(Op& op) {
  const Array& x = op[0];
  const int64_t given = op.Int("axis", 1);
  const int axis = given == x.rank() ? x.rank() : ToAxis(given, x.rank());
  return {x.As({ElementCount(Part(x.shape, 0, axis)), ElementCount(Part(x.shape, axis))})};
}

Arrays Squeeze(Op& op) {
  Shape shape = op[0].shape;
  const std::vector<int> axes = ToAxes(op.Ints("axes", 1).value_or(Shape()), op[0].rank());
  for (const int axis : axes) {
    Expect(shape[axis] == 1, "axis {} of {} is not 1 long", axis, FormatDims(op[0].shape));
    shape[axis] = -1;
  }
  std::erase(shape, axes.empty() ? 1 : -1);
  return {op[0].As(shape)};
}

Arrays Unsqueeze(Op& op) {
  const Shape given = op.RequiredInts("axes", 1);
  CheckTensorShape(Shape(given.size(), 1));
  std::vector<int> axes = ToAxes(given, op[0].rank() + static_cast<int>(given.size()));
  std::ranges::sort(axes);
  Shape shape = op[0].shape;
  for (const int axis : axes) shape.insert(shape.begin() + axis, 1);
  return {op[0].As(shape)};
}

Arrays Permute(Op& op) {
  const int rank = op[0].rank();
  std::vector<int> order = AxisRange(0, rank);
  std::ranges::reverse(order);
  if (const std::optional<Shape> given = op.Ints("perm")) order = ToAxes(*given, rank);
  Expect(std::ssize(order) == rank, "its perm does not name each of {} axes", rank);
  return {Transposed(op, op[0], order)};
}

Arrays Concat(Op& op) { return {Concatenated(op, op.All(), ToAxis(op.Int("axis"), op[0].rank()))}; }

Arrays Split(Op& op) {
  const Array& x = op[0];
  const int axis = ToAxis(op.Int("axis", 0), x.rank());
  const auto count = static_cast<int64_t>(op.output_count());
  Expect(op.Int("num_outputs", count) == count, "num_outputs is not its number of outputs");
  Shape extents(count, CeilDiv(x.shape[axis], count));
  extents.back() = x.shape[axis] - (count - 1) * extents.front();
  extents = op.Ints("split", 1).value_or(extents);
  return SplitInto(op, x, axis, extents);
}

Arrays Slice(Op& op) {
  const Array& x = op[0];
  const Shape starts = op.RequiredInts("starts", 1);
  const Shape ends = op.RequiredInts("ends", 2);
  Shape given_axes(starts.size());
  std::iota(given_axes.begin(), given_axes.end(), 0);
  const std::vector<int> axes = ToAxes(op.Ints("axes", 3).value_or(given_axes), x.rank());
  const Shape steps = op.Ints("steps", 4).value_or(Shape(starts.size(), 1));
  Expect(
      ends.size() == starts.size() && axes.size() == starts.size() && steps.size() == starts.size(),
      "its starts, ends, axes and steps differ in length");
  Shape shape = x.shape;
  Shape firsts(x.rank(), 0);
  Shape strides(x.rank(), 1);
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t extent = x.shape[axes[i]];
    Expect(steps[i] != 0, "it has a step of 0");
    if (extent == 0) continue;
    const int64_t step = std::clamp(steps[i], -extent, extent);
    const auto place = [&](int64_t index, int64_t least) {
      return std::clamp(index < 0 ? index + extent : index, least, step < 0 ? extent - 1 : extent);
    };
    const int64_t first = firsts[axes[i]] = place(starts[i], 0);
    // As in ONNX Runtime, the largest integer means "all the way" in either direction.
    const bool is_open = ends[i] == INT32_MAX || ends[i] == INT64_MAX;
    const int64_t span =
        step < 0 ? first - (is_open ? -1 : place(ends[i], -1)) : place(ends[i], 0) - first;
    shape[axes[i]] = CeilDiv(std::max<int64_t>(span, 0), std::abs(step));
    strides[axes[i]] = step;
  }
  return {op.Make(x.element, shape, [&](Terms at) {
    for (int axis = 0; axis < x.rank(); ++axis) at[axis] = at[axis] * strides[axis] + firsts[axis];
    return x(at);
  })};
}

Arrays Expand(Op& op) {
  return {op.Make(op[0].element, Broadcast(op[0].shape, op.RequiredInts("shape", 1)), op[0])};
}

Arrays Tile(Op& op) {
  const Array& x = op[0];
  Shape shape = op.RequiredInts("repeats", 1);
  Expect(std::ssize(shape) == x.rank() && !op.Has(2), "it needs one repeat for each axis");
  CheckTensorShape(shape);
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] *= x.shape[axis];
  return {op.Make(x.element, shape, [&](Terms at) {
    for (int axis = 0; axis < x.rank(); ++axis)
      at[axis] = Remainder(at[axis], std::max<int64_t>(x.shape[axis], 1));
    return x(at);
  })};
}

Arrays Trilu(Op& op) {
  const Array& x = op[0];
  const int rows = ToAxis(-2, x.rank());
  const int64_t reach = x.shape[rows] + x.shape.back();
  const Array k = op.Has(1) ? op[1].As({}) : Filled(op, Element::kI64, {}, 0);
  const bool is_upper = op.Flag("upper", true);
  return {op.Make(x.element, x.shape, [&](const Terms& at) {
    if (k.only) {
      const Term above = at.back() - at[rows] - std::clamp(k.only->whole, -reach, reach);
      return Guarded(is_upper ? above : above * -1, 2 * reach, x(at), 0);
    }
    const Term diagonal = at.back() - at[rows];
    return Select(is_upper ? diagonal < k(at) : k(at) < diagonal, 0, x(at));
  })};
}

int64_t BlockSize(Op& op) {
  const int64_t size = op.Int("blocksize");
  Expect(op[0].rank() == 4 && size > 0 && size < 1 << 15, "it needs an image and a block size");
  return size;
}

Arrays DepthToSpace(Op& op) {
  const int64_t b = BlockSize(op);
  const Shape& s = op[0].shape;
  const int64_t c = s[1] / (b * b);
  const Array blocks =
      op.Choice("mode", {"DCR", "CRD"}) == "DCR"
          ? Transposed(op, op[0].As({s[0], b, b, c, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : Transposed(op, op[0].As({s[0], c, b, b, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return {blocks.As({s[0], c, s[2] * b, s[3] * b})};
}

Arrays SpaceToDepth(Op& op) {
  const int64_t b = BlockSize(op);
  const Shape& s = op[0].shape;
  const Array blocks = op[0].As({s[0], s[1], s[2] / b, b, s[3] / b, b});
  const bool is_depth_first = op.Choice("mode", {"DCR", "CRD"}) == "DCR";
  const std::vector<int> order =
      is_depth_first ? std::vector{0, 3, 5, 1, 2, 4} : std::vector{0, 1, 3, 5, 2, 4};
  return {Transposed(op, blocks, order).As({s[0], s[1] * b * b, s[2] / b, s[3] / b})};
}

}  // namespace

OperatorTable LayoutOperators() {
  return {{"Concat", Concat},
          {"DepthToSpace", DepthToSpace},
          {"Dropout", Dropout},
          {"Expand", Expand},
          {"Flatten", Flatten},
          {"Identity", [](Op& op) { return Arrays{op.Any(0)}; }},
          {"Reshape", Reshape},
          {"Slice", Slice},
          {"SpaceToDepth", SpaceToDepth},
          {"Split", Split},
          {"Squeeze", Squeeze},
          {"Tile", Tile},
          {"Transpose", Permute},
          {"Trilu", Trilu},
          {"Unsqueeze", Unsqueeze}};
}

}  // namespace tiletune::model
