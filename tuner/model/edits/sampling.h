// Where in a frame each pixel of a model's image comes from, worked out in the graph.
#pragma once

#include "tuner/model/edits/editor.h"

namespace tiletune::model {

struct ImageSize {
  int64_t width = 0;
  int64_t height = 0;
};

// Each has the shape [taps down, taps across, height, width], or broadcasts to it.
struct Samples {
  // Int32, and always within the frame.
  Wire rows;
  Wire columns;
  // An int32 scalar.
  Wire stride;
  // 0 for a tap that takes the constant padding. Absent where there is one tap, which counts whole.
  std::optional<Wire> weights;
};

// Pixel for pixel.
Samples SampleWhole(Editor& editor, ImageSize image, int64_t stride);

struct Crop {
  // The inputs that give the frame's width, height and stride, and the region's x, y, width and
  // height.
  std::string frame;
  std::string region;
  ImageSize most;
  int64_t max_stride = 0;
  bool is_nearest = false;
  bool repeats_border = false;
};

// As if the region were cut from the padded frame, and that were resized with pixels' centres at
// halves. A frame or a region beyond the limits fails the run, at a node whose name says so.
Samples SampleRegion(Editor& editor, ImageSize image, const Crop& crop);

// These keep every offset and product within an int32.
inline constexpr int64_t kMaxImageSide = 16000;
inline constexpr int64_t kMaxStride = 65535;
inline constexpr int64_t kMaxRegionValue = 65535;

}  // namespace tiletune::model
