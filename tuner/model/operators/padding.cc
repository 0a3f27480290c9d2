// Operators that pad and crop.

#include <algorithm>
#include <cmath>

#include "common/arithmetic.h"
#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

// Negative padding crops first.
Array PadFromItself(Op& op, const Array& x, int axis, const std::string& mode, const Size& before,
                    const Size& after) {
  const Size first = Max(-before, 0);
  const Size extent = x.shape[axis] - first + Min(after, 0);
  op.ExpectAtMost(1, extent, "it has nothing left to pad with");
  const Size length = Max(before + x.shape[axis] + after, 0);
  CheckTableSize(length.high());
  const Array sources = op.Make(Element::kI32, {length}, [&](const Terms& at) {
    const Term i = at[0] - before - first;
    if (mode == "edge") return Min(Max(Cast(i, Element::kI32), 0), extent - 1) + first;
    const Size period = Max(mode == "wrap" ? extent : 2 * extent - 2, 1);
    const Term phase = Remainder(i, period);
    return Guarded(phase, extent, phase + first, period - phase + first);
  });
  return op.Make(x.element, With(x.shape, axis, length), [&](const Terms& at) {
    const auto element = [&](const Term& place) { return x(With(at, axis, place)); };
    return Guarded(at[axis] - before, x.shape[axis], element(at[axis] - before),
                   element(op.Index(sources({at[axis]}), x.shape[axis])));
  });
}

Arrays Pad(Op& op) {
  Array x = op[0];
  const std::string mode = op.Choice("mode", {"constant", "reflect", "edge", "wrap"});
  const std::vector<int> axes = AxesOrAll(op, 3);
  const Sizes pads = op.RequiredExtents("pads", 1);
  Expect(pads.size() == 2 * axes.size(), "it does not have two pads for each axis");
  const float usual = op.Real("value", 0);
  for (size_t i = 0; const int axis : axes) {
    const Size before = Clamp(pads[i], -kMaxModelElements, kMaxModelElements);
    const Size after = Clamp(pads[axes.size() + i++], -kMaxModelElements, kMaxModelElements);
    if (before == 0 && after == 0) continue;
    const Sizes shape = AllExtents(op, With(x.shape, axis, before + x.shape[axis] + after));
    CheckTensorShape(shape);
    if (mode != "constant") {
      x = PadFromItself(op, x, axis, mode, before, after);
      continue;
    }
    x = op.Make(x.element, shape, [&](const Terms& at) {
      const Term inside = x(With(at, axis, at[axis] - before));
      return Guarded(at[axis] - before, x.shape[axis], inside,
                     op.Has(2) ? op[2].As({})({}) : Like(inside, usual));
    });
  }
  return {x};
}

// Where a pixel is left over, the end gets the padding, and loses the pixel.
Arrays CenterCropPad(Op& op) {
  const Array& x = op[0];
  const std::vector<int> axes = AxesOrAll(op);
  const Sizes sizes = AllExtents(op, op.RequiredExtents("shape", 1));
  Expect(sizes.size() == axes.size(), "it does not have a size for each axis");
  Sizes shape = x.shape;
  for (size_t i = 0; const int axis : axes) shape[axis] = sizes[i++];
  return {op.Make(x.element, shape, [&](Terms at) {
    for (const int axis : axes) at[axis] = at[axis] + (x.shape[axis] - shape[axis]) / 2;
    Term value = x(at);
    for (const int axis : axes) value = Guarded(at[axis], x.shape[axis], value, 0);
    return value;
  })};
}

}  // namespace

OperatorTable PaddingOperators() { return {{"CenterCropPad", CenterCropPad}, {"Pad", Pad}}; }

}  // namespace tiletune::model
