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
  Sizes shape = op.RequiredExtents("shape", 1);
  const bool zero_is_zero = op.Flag("allowzero");
  for (int axis = 0; Size & extent : shape) {
    if (extent == 0 && !zero_is_zero) extent = x.shape[ToAxis(axis, x.rank())];
    if (!extent.is_fixed()) extent = AsExtent(op, extent);
    // One that is 0 only in some runs would stand for the input's there.
    if (!extent.is_fixed() && !zero_is_zero && axis < x.rank())
      op.ExpectAtMost(Min(x.shape[axis], 1), extent, "its shape has an extent that is always 0");
    ++axis;
  }
  if (const auto open = std::ranges::find(shape, -1); open != shape.end()) {
    *open = 1;
    CheckTensorShape(shape);
    *open = x.size() / (ElementCount(shape) == 0 ? 1 : ElementCount(shape));
  }
  return {Reshaped(op, x, shape)};
}

Arrays Flatten(Op& op) {
  const Array& x = op[0];
  const int64_t given = op.Int("axis", 1);
  const int axis = given == x.rank() ? x.rank() : ToAxis(given, x.rank());
  return {x.As({ElementCount(Part(x.shape, 0, axis)), ElementCount(Part(x.shape, axis))})};
}

Arrays Squeeze(Op& op) {
  Sizes shape = op[0].shape;
  const std::vector<int> axes = ToAxes(op.Ints("axes", 1).value_or(Shape()), op[0].rank());
  for (const int axis : axes) {
    shape[axis] = op.ExpectEqual(
        shape[axis], 1, fmt::format("axis {} of {} is not 1 long", axis, FormatDims(op[0].shape)));
  }
  const Array x = Fitted(op, op[0], shape, "an axis is not 1 long");
  for (const int axis : axes) shape[axis] = -1;
  // The rank cannot change from run to run.
  for (const Size& extent : axes.empty() ? shape : Sizes()) {
    if (!extent.is_fixed())
      op.ExpectAtMost(1, Max(extent - 1, 1 - extent), "an open extent is always 1");
  }
  std::erase(shape, axes.empty() ? 1 : -1);
  return {x.As(shape)};
}

Arrays Unsqueeze(Op& op) {
  const Shape given = op.RequiredInts("axes", 1);
  CheckTensorShape(Sizes(given.size(), 1));
  std::vector<int> axes = ToAxes(given, op[0].rank() + static_cast<int>(given.size()));
  std::ranges::sort(axes);
  Sizes shape = op[0].shape;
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
  Sizes extents(count, CeilDiv(x.shape[axis], count));
  extents.back() = x.shape[axis] - (count - 1) * extents.front();
  return SplitInto(op, x, axis,
                   AllExtents(op, op.Extents("split", 1, x.shape[axis]).value_or(extents)));
}

// Where an entry of a slice's starts or ends lies on the axis, which is from `least` to `most`.
Size PlaceInSlice(Op& op, size_t input, int64_t i, const Size& extent, int64_t least,
                  const Size& most) {
  const char* const attribute = input == 1 ? "starts" : "ends";
  const std::optional<Size> known =
      op.Has(input) ? op.KnownSize(op[input], i) : op.RequiredInts(attribute).at(i);
  if (!known) {
    const Term index = Cast(op[input].As({op[input].size()})({i}), Element::kI64);
    // On an empty axis, `most` may be below `least`.
    const Term place = Max(Min(Select(index < 0, index + extent, index), most), least);
    return Min(op.Measure(op.DimNameOf(input, i), place - least, most - least) + least, most);
  }
  // As in ONNX Runtime, the largest integer means "all the way" in either direction.
  if (least < 0 && (*known == INT32_MAX || *known == INT64_MAX)) return least;
  const Size index = Clamp(*known, -kMaxModelElements - 1, kMaxModelElements);
  return Clamp(index + IsBelow(index, 0) * extent, least, most);
}

Arrays Slice(Op& op) {
  const Array& x = op[0];
  const auto length = [&](const char* attribute, size_t input) {
    if (!op.Has(input)) return op.RequiredInts(attribute).size();
    Expect(!IsReal(op[input].element), "its {} must be integers", attribute);
    return static_cast<size_t>(op[input].size().fixed());
  };
  Shape given_axes(std::min(length("starts", 1), kMaxModelRank + 1));
  std::iota(given_axes.begin(), given_axes.end(), 0);
  const std::vector<int> axes = ToAxes(op.Ints("axes", 3).value_or(given_axes), x.rank());
  const Shape steps = op.Ints("steps", 4).value_or(Shape(axes.size(), 1));
  Expect(length("starts", 1) == axes.size() && length("ends", 2) == axes.size() &&
             steps.size() == axes.size(),
         "its starts, ends, axes and steps differ in length");
  Sizes shape = x.shape;
  Sizes firsts(x.rank(), 0);
  Shape strides(x.rank(), 1);
  for (int64_t i = 0; const int axis : axes) {
    const Size& extent = x.shape[axis];
    const int64_t entry = i++;
    Expect(steps[entry] != 0, "it has a step of 0");
    if (extent == 0) continue;
    const int64_t step = strides[axis] = std::clamp(steps[entry], -extent.high(), extent.high());
    const Size most = step < 0 ? extent - 1 : extent;
    const Size first = firsts[axis] = PlaceInSlice(op, 1, entry, extent, 0, most);
    const Size end = PlaceInSlice(op, 2, entry, extent, step < 0 ? -1 : 0, most);
    shape[axis] = CeilDiv(Max(step < 0 ? first - end : end - first, 0), std::abs(step));
  }
  return {op.Make(x.element, shape, [&](Terms at) {
    for (int axis = 0; axis < x.rank(); ++axis) at[axis] = at[axis] * strides[axis] + firsts[axis];
    return x(at);
  })};
}

// An open extent is stretched only if it is plainly the shorter, as a decoder's new tokens are
// beside all of them.
Arrays Expand(Op& op) {
  Array x = op[0];
  const Sizes shape = AllExtents(op, op.RequiredExtents("shape", 1));
  for (int axis = std::max(x.rank() - static_cast<int>(shape.size()), 0); axis < x.rank(); ++axis) {
    const Size own = x.shape[axis];
    const Size wanted = shape.end()[axis - x.rank()];
    if (own.is_fixed() || own.low() != 1 || own == wanted || !IsAtMost(own, wanted)) continue;
    const Size step = IsBelow(1, own);
    op.ExpectAtMost(wanted * step, own, "it cannot broadcast");
    x = op.Make(x.element, With(x.shape, axis, wanted),
                [&](const Terms& at) { return x(With(at, axis, at[axis] * step)); });
  }
  return {op.Make(x.element, Broadcast(op, x.shape, shape), x)};
}

Arrays Tile(Op& op) {
  const Array& x = op[0];
  Sizes shape = AllExtents(op, op.RequiredExtents("repeats", 1));
  Expect(std::ssize(shape) == x.rank() && !op.Has(2), "it needs one repeat for each axis");
  CheckTensorShape(shape);
  for (int axis = 0; axis < x.rank(); ++axis) shape[axis] *= x.shape[axis];
  return {op.Make(x.element, shape, [&](Terms at) {
    for (int axis = 0; axis < x.rank(); ++axis)
      at[axis] = Remainder(at[axis], x.shape[axis] == 0 ? 1 : x.shape[axis]);
    return x(at);
  })};
}

Arrays Trilu(Op& op) {
  const Array& x = op[0];
  const int rows = ToAxis(-2, x.rank());
  const int64_t reach = (x.shape[rows] + x.shape.back()).high();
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
  const Sizes& s = op[0].shape;
  const Size c = s[1] / (b * b);
  const Array blocks =
      op.Choice("mode", {"DCR", "CRD"}) == "DCR"
          ? Transposed(op, Reshaped(op, op[0], {s[0], b, b, c, s[2], s[3]}), {0, 3, 4, 1, 5, 2})
          : Transposed(op, Reshaped(op, op[0], {s[0], c, b, b, s[2], s[3]}), {0, 1, 4, 2, 5, 3});
  return {blocks.As({s[0], c, s[2] * b, s[3] * b})};
}

Arrays SpaceToDepth(Op& op) {
  const int64_t b = BlockSize(op);
  const Sizes& s = op[0].shape;
  const Sizes whole = {s[0], s[1], s[2] / b * b, s[3] / b * b};
  const Array blocks = Fitted(op, op[0], whole, "its image is not whole blocks")
                           .As({s[0], s[1], s[2] / b, b, s[3] / b, b});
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
