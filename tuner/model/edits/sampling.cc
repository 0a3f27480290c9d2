#include "tuner/model/edits/sampling.h"

namespace tiletune::model {
namespace {

using enum Element;

// first, first + step, and so on.
Wire Series(Editor& editor, Element element, const Shape& shape, double first, double step) {
  std::vector<double> values(ElementCount(shape));
  for (size_t i = 0; i < values.size(); ++i) values[i] = first + step * static_cast<double>(i);
  return editor.Constant(element, shape, values);
}

// An int32 0, unless the float is above 0. ONNX has no assertion, but an index out of range is an
// error in every runtime.
Wire FailIfPositive(const Wire& excess, const std::string& rule) {
  Editor& editor = *excess.editor;
  const Wire zero = editor.Constant(kI32, {1}, {0});
  return editor.Add(
      {.type = "Gather", .inputs = {zero.name, Clamp(excess, 0, 1).As(kI32).name}, .name = rule});
}

// How far the values are outside their ranges, all together.
Wire Excess(const Wire& values, const std::vector<double>& low, const std::vector<double>& high) {
  const auto limits = [&](const std::vector<double>& list) {
    return values.editor->Constant(kF32, {std::ssize(list)}, list);
  };
  return ((limits(low) - values).Then("Relu") + (values - limits(high)).Then("Relu")).Summed({0});
}

struct Taps {
  // [taps, extent].
  Wire places;
  Wire weights;
};

// Along one axis. The three wires are float scalars. Positions are fractions of 2 * extent, and are
// divided as integers so that every device picks the same pixel.
Taps SampleAxis(int64_t extent, const Wire& start, const Wire& length, const Wire& frame,
                const Crop& crop) {
  Editor& editor = *start.editor;
  const Wire size = Clamp(length, 1, kMaxRegionValue);
  const Wire whole = editor.Int(2 * extent);
  // Bilinear's first tap is half a pixel back, and one more is added to keep this positive.
  const Wire position = Series(editor, kI32, {1, extent}, 1, 2) * size.As(kI32) +
                        editor.Int(crop.is_nearest ? 0 : extent);
  const Wire pixel = position / whole;
  Wire within = pixel.As(kF32);
  Wire weights = Series(editor, kF32, {1, extent}, 1, 0);
  if (!crop.is_nearest) {
    const Wire fraction = (position - pixel * whole).As(kF32) * (0.5 / static_cast<double>(extent));
    within = Min(Max(within + Series(editor, kF32, {2, 1}, -1, 1), editor.Float(0)), size + -1);
    weights = fraction * Series(editor, kF32, {2, 1}, -1, 2) + Series(editor, kF32, {2, 1}, 1, -1);
  }
  const Wire wanted = within + start;
  const Wire place = Max(Min(wanted, frame + -1), editor.Float(0));
  if (!crop.repeats_border) {
    const Wire is_inside = Clamp((wanted - place).Then("Abs") * -1 + 1, 0, 1);
    weights = weights * is_inside * Clamp(length, 0, 1);
  }
  return {place.As(kI32), weights};
}

}  // namespace

Samples SampleWhole(Editor& editor, ImageSize image, int64_t stride) {
  return {Series(editor, kI32, {1, 1, image.height, 1}, 0, 1),
          Series(editor, kI32, {1, 1, 1, image.width}, 0, 1), editor.Int(stride)};
}

Samples SampleRegion(Editor& editor, ImageSize image, const Crop& crop) {
  const Wire frame = editor.Named(crop.frame).As(kF32);
  const Wire region = editor.Named(crop.region).As(kF32);
  const auto real = [](int64_t x) { return static_cast<double>(x); };
  const Wire frame_is_sound = FailIfPositive(
      Excess(frame, {1, 1, 1},
             {real(crop.most.width), real(crop.most.height), real(crop.max_stride)}) +
          (frame.At(0, 0) - frame.At(0, 2)).Then("Relu"),
      fmt::format("the frame must be from 1x1 to {}x{}, with a stride from its width to {}",
                  crop.most.width, crop.most.height, crop.max_stride));
  const Wire region_is_sound =
      FailIfPositive(Excess(region, {-kMaxRegionValue}, {kMaxRegionValue}),
                     fmt::format("the region must have values from -{0} to {0}", kMaxRegionValue));

  const Taps down =
      SampleAxis(image.height, region.At(0, 1), region.At(0, 3), frame.At(0, 1), crop);
  const Taps across =
      SampleAxis(image.width, region.At(0, 0), region.At(0, 2), frame.At(0, 0), crop);
  const Shape as_rows = {-1, 1, image.height, 1};
  const Shape as_columns = {1, -1, 1, image.width};
  return {down.places.Reshaped(as_rows), across.places.Reshaped(as_columns),
          editor.Named(crop.frame).At(0, 2) + frame_is_sound + region_is_sound,
          down.weights.Reshaped(as_rows) * across.weights.Reshaped(as_columns)};
}

}  // namespace tiletune::model
