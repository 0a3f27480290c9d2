// From a frame to a model's image: gather the samples, convert each to colour, blend and normalise.
// Only the pixels that the image needs are read. On the way, values have the shape
// [batch, channels, taps down, taps across, height, width].

#include <algorithm>
#include <cmath>

#include "common/arithmetic.h"
#include "common/text.h"
#include "tuner/model/edits/edits.h"
#include "tuner/model/edits/options.h"
#include "tuner/model/edits/sampling.h"

namespace tiletune::model {
namespace {

using enum Element;

// BT.601's shares of red and of blue in the luma.
constexpr double kRed = 0.299;
constexpr double kBlue = 0.114;
constexpr double kGreen = 1 - kRed - kBlue;

// What the model takes.
struct Image {
  Dim batch;
  int64_t channels = 0;
  ImageSize size;
  bool has_channels_last = false;
};

Image ReadImage(const Edge& edge, const std::string& layout) {
  const std::vector<Dim>& dims = *edge.declared.dims;
  const auto is_channels = [&](size_t axis) {
    return dims[axis] == Dim(1) || dims[axis] == Dim(3);
  };
  if (!edge.is_input || dims.size() != 4 || edge.declared.element == kBool) {
    throw InputError("'{}' is an {} of {}, and this takes an input of four axes: NCHW or NHWC",
                     edge.declared.name, edge.is_input ? "input" : "output",
                     FormatType(edge.declared));
  }
  Shape shape = {0};
  for (const Dim& dim : std::span(dims).subspan(1)) {
    if (const auto* name = std::get_if<std::string>(&dim))
      throw InputError("the image's size is not fixed; add --dim {}", ShellQuote(*name + "=N"));
    shape.push_back(std::get<int64_t>(dim));
  }
  if (layout.empty() && is_channels(1) == is_channels(3))
    throw InputError(
        "it is not clear which axis of {} has the channels; add layout=nchw or layout=nhwc",
        FormatDims(dims));
  const bool is_last = layout.empty() ? is_channels(3) : layout == "nhwc";
  const Image image = is_last ? Image{dims[0], shape[3], {shape[2], shape[1]}, true}
                              : Image{dims[0], shape[1], {shape[3], shape[2]}, false};
  const auto [least, most] = std::ranges::minmax(std::span(shape).subspan(1));
  if (least < 1 || most > kMaxImageSide)
    throw InputError("an image may have 1 to {} along each axis", kMaxImageSide);
  return image;
}

// The format may come first with no key.
std::string WithFormatKey(const std::string& text) {
  return text.empty() || Split(text, ',')[0].find('=') != std::string::npos ? text
                                                                            : "format=" + text;
}

class ImageEdit {
 public:
  ImageEdit(Editor& editor, const Words& arguments)
      : editor_(editor),
        edge_(editor.Find(arguments[0])),
        name_(arguments[0]),
        has_camera_(!arguments[1].empty()),
        has_crop_(!arguments[2].empty()),
        camera_(WithFormatKey(arguments[1]),
                {"format", "stride", "range", "order", "divisor", "mean", "std", "layout"}),
        crop_(arguments[2], {"max", "filter", "pad", "layout"}),
        image_(ReadImage(edge_, Layout())),
        frame_(has_crop_ ? LargestFrame() : image_.size),
        stride_(camera_.Integer("stride", frame_.width, kMaxStride).value_or(frame_.width)) {}

  std::string Apply() {
    const std::string& description = edge_.declared.description;
    if (has_camera_ && description.find(kQuantisedNote) != std::string::npos) {
      throw InputError(
          "'{}' is quantised, and a camera makes reals; keep its QuantizeLinear, which will be "
          "fused",
          name_);
    }
    const Wire inner = editor_.Unplug(name_);
    editor_.Replace(edge_, {Declare(inner.name, kF32, {})});
    const Samples samples = has_crop_ ? CropRegion() : SampleWhole(editor_, frame_, stride_);
    editor_.Plug(Finish(Blend(has_camera_ ? ReadCamera(samples) : ReadTensor(samples), samples)),
                 inner.name);

    std::ranges::rotate(inputs_, inputs_.begin() + (has_crop_ ? 2 : 0));
    if (!description.empty()) inputs_[0].description += " " + description;
    editor_.Replace({{inner.name}, true}, inputs_);
    Words names;
    for (const Declaration& input : inputs_) {
      names.push_back(fmt::format("{} ({})", input.name, FormatType(input)));
      editor_.image_inputs.insert(input.name);
    }
    return fmt::format("'{}' is now made from {}", name_, Join(names, ", "));
  }

 private:
  std::string Layout() const {
    const EditOptions& options = camera_.Has("layout") ? camera_ : crop_;
    return options.Has("layout") ? options.Choice("layout", {"nchw", "nhwc"}) : "";
  }

  ImageSize LargestFrame() const {
    const Shape sides = crop_.Integers("max", 1, kMaxImageSide, 'x');
    if (sides.size() != 2) throw InputError("give the largest frame as max=WIDTHxHEIGHT");
    return {sides[0], sides[1]};
  }

  Wire AddInput(const std::string& suffix, Element element, const std::vector<Dim>& dims,
                const std::string& description) {
    editor_.Claim(name_ + suffix);
    return editor_.Named(
        inputs_.emplace_back(Declare(name_ + suffix, element, dims, description)).name);
  }

  Samples CropRegion() {
    const Wire frame =
        AddInput("_frame", kI32, {3},
                 fmt::format("The frame's width, its height and its rows' stride, such as {}.",
                             FormatDims(Shape{frame_.width, frame_.height, stride_})));
    const Wire region = AddInput("_region", kI32, {4},
                                 fmt::format("The region's x, y, width and height, such as {}.",
                                             FormatDims(Shape{0, 0, frame_.width, frame_.height})));
    return SampleRegion(
        editor_, image_.size,
        {frame.name, region.name, frame_, stride_,
         crop_.Choice("filter", {"bilinear", "nearest"}) == "nearest", crop_.Is("pad", "border")});
  }

  std::string DescribeRows() const {
    return has_crop_ ? "rows a stride apart"
                     : fmt::format("{}x{} pixels", frame_.width, frame_.height);
  }

  Wire ReadTensor(const Samples& s) {
    std::vector<Dim> dims = {image_.batch, frame_.height, frame_.width};
    dims.insert(image_.has_channels_last ? dims.end() : dims.begin() + 1, image_.channels);
    Wire frame =
        AddInput("", *edge_.declared.element, dims, "A frame, with " + DescribeRows() + ".");
    if (image_.has_channels_last) frame = frame.Transposed({0, 3, 1, 2});
    return frame.Reshaped({0, 0, -1}).Take(2, s.rows * s.stride + s.columns).As(kF32);
  }

  // A number for each channel, set to broadcast over so many axes after that.
  Wire ByChannel(const std::vector<double>& values, size_t axes_after) {
    Shape shape(1 + axes_after, 1);
    shape[0] = std::ssize(values);
    return editor_.Constant(kF32, shape, values);
  }

  Wire ReadCamera(const Samples& s) {
    if (!camera_.Has("format")) throw InputError("name the format first: nv12, nv21 or grey");
    const std::string format =
        camera_.Is("format", "gray") ? "grey" : camera_.Choice("format", {"nv12", "nv21", "grey"});
    const bool is_grey = format == "grey";
    if (image_.channels != 3 && (!is_grey || image_.channels != 1)) {
      throw InputError("the image has {}, and {} gives {}", Count(image_.channels, "channel"),
                       format, is_grey ? "1 or 3" : "3; for its Y plane alone, use grey");
    }
    if (!is_grey && !camera_.Has("range")) {
      throw InputError(
          "the range of {} is not given; add range=full (Y from 0 to 255, as Android's cameras and "
          "JPEG have it) or range=video (16 to 235, as most video has it)",
          format);
    }
    const bool is_video = camera_.Choice("range", {"full", "video"}) == "video";
    const bool is_bgr = camera_.Choice("order", {"rgb", "bgr"}) == "bgr";
    const std::string kind = fmt::format("{} in {} range", format, is_video ? "video" : "full");

    const Wire plane = AddInput(is_grey ? "" : "_y", kU8, {image_.batch, frame_.height, stride_},
                                fmt::format("The Y plane of {}: {}.", kind, DescribeRows()));
    Wire luma = plane.Reshaped({0, 1, -1}).Take(2, s.rows * s.stride + s.columns).As(kF32);
    if (is_video) luma = (luma + -16) * (255.0 / 219);
    if (is_grey) return Clamp(luma * ByChannel(std::vector<double>(image_.channels, 1), 4), 0, 255);

    const bool is_swapped = format == "nv21";
    const Wire two = editor_.Int(2);
    const Wire pairs =
        AddInput("_uv", kU8, {image_.batch, CeilDiv(frame_.height, 2), RoundUp(stride_, 2)},
                 fmt::format("Pairs of {} for each 2x2 pixels, with Y's stride rounded up to even.",
                             is_swapped ? "V and U" : "U and V"))
            .Reshaped({0, 1, -1, 2})
            .Take(2, s.rows / two * ((s.stride + editor_.Int(1)) / two) + s.columns / two);
    const auto share = [&](int64_t index, std::vector<double> weights) {
      if (is_bgr) std::ranges::reverse(weights);
      for (double& weight : weights) weight *= is_video ? 255.0 / 224 : 1;
      return (pairs.At(6, index).As(kF32) + -128) * ByChannel(weights, 4);
    };
    const Wire blue =
        share(is_swapped ? 1 : 0, {0, -2 * kBlue * (1 - kBlue) / kGreen, 2 * (1 - kBlue)});
    const Wire red =
        share(is_swapped ? 0 : 1, {2 * (1 - kRed), -2 * kRed * (1 - kRed) / kGreen, 0});
    return Clamp(luma + blue + red, 0, 255);
  }

  // The weights of the taps that take the padding are left out, so it is added to all.
  Wire Blend(const Wire& taps, const Samples& s) {
    if (!s.weights) return taps.Summed({2, 3});
    const std::vector<double> pad = crop_.Is("pad", "border")
                                        ? std::vector<double>(image_.channels)
                                        : crop_.Reals("pad", image_.channels, 0);
    if (std::ranges::count(pad, 0) == image_.channels) return (taps * *s.weights).Summed({2, 3});
    return ((taps - ByChannel(pad, 4)) * *s.weights).Summed({2, 3}) + ByChannel(pad, 2);
  }

  // (x / divisor - mean) / std, in the model's own type and layout.
  Wire Finish(Wire image) {
    const std::vector<double> divisor = camera_.Reals("divisor", image_.channels, 1);
    std::vector<double> offset = camera_.Reals("mean", image_.channels, 0);
    std::vector<double> scale = camera_.Reals("std", image_.channels, 1);
    for (size_t c = 0; c < scale.size(); ++c) {
      offset[c] /= -scale[c];
      scale[c] = 1 / (divisor[c] * scale[c]);
      if (!std::isfinite(static_cast<float>(scale[c] + offset[c])))
        throw InputError("divisor and std must not be 0");
    }
    if (std::ranges::count(scale, 1) < image_.channels) image = image * ByChannel(scale, 2);
    if (std::ranges::count(offset, 0) < image_.channels) image = image + ByChannel(offset, 2);
    if (image_.has_channels_last) image = image.Transposed({0, 2, 3, 1});
    const Element element = *edge_.declared.element;
    if (const ElementTraits& type = TraitsOf(element); type.is_integer) {
      if (std::ranges::min(scale) < 0.5 && std::ranges::max(scale) > 0)
        editor_.warnings.push_back(
            fmt::format("'{}' is {}, so its scaled values are rounded", name_, type.name));
      constexpr double kMaxWhole = 1 << 24;
      image = Clamp((image + 0.5).Then("Floor"), std::max(type.lowest, -kMaxWhole),
                    std::min(type.highest, kMaxWhole));
    }
    return element == kF32 ? image : image.As(element);
  }

  Editor& editor_;
  const Edge edge_;
  const std::string name_;
  const bool has_camera_;
  const bool has_crop_;
  const EditOptions camera_;
  const EditOptions crop_;
  const Image image_;
  // The largest, if its size is given at run time.
  const ImageSize frame_;
  const int64_t stride_;
  std::vector<Declaration> inputs_;
};

}  // namespace

std::string TakeImage(Editor& editor, const Words& arguments) {
  if (editor.image_inputs.contains(arguments[0]))
    throw InputError(
        "it takes frames already; give one --camera and one --crop, for the same name");
  if (editor.graph().opset < 7) throw InputError("the model's opset is below 7; export it again");
  return ImageEdit(editor, arguments).Apply();
}

}  // namespace tiletune::model
