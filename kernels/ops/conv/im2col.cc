#include "kernels/ops/conv/im2col.h"

namespace tiletune {
namespace {

class GpuIm2col final : public GpuGather {
 public:
  GpuIm2col(const OpenWindow& window, Expr first_row, Expr padding)
      : window_(window), first_row_(std::move(first_row)), padding_(std::move(padding)) {}

  GpuLine Line(Builder& b, const GpuPanel& panel, const std::string& name,
               const Expr& outer) const override {
    const auto& [images, down, across, channels] = window_;
    const Expr row = b.Let("row", first_row_ + panel.Clamp(outer));
    const Expr image = row / b.Index(down.Stops() * across.Stops()) % b.Index(images);
    const Expr width = b.Index(across.Stops());
    return {
        b.Let(name, panel.origin + image * b.Index(down.extent * across.extent * PixelSize(panel))),
        b.Let("top", row / width % b.Index(down.Stops()) * down.stride),
        b.Let("left", row % width * across.stride)};
  }

  // A read in the padding takes the image's first pixel, and drops it.
  Expr Read(Builder& b, const GpuPanel& panel, const GpuLine& line, const Expr& k) const override {
    const OpenWindowAxis& down = window_.down;
    const OpenWindowAxis& across = window_.across;
    const int64_t run = PixelSize(panel);
    const int lanes = panel.layout.lanes();
    const Expr tap = b.Let("tap", k / run);
    const Expr y = b.Let("y", line.y + tap / across.taps * down.dilation);
    const Expr x = b.Let("x", line.x + tap % across.taps * across.dilation);
    std::optional<Expr> is_inside;
    const auto require = [&](const Expr& test) {
      is_inside = is_inside ? *is_inside & test : test;
    };
    for (const auto& [at, axis] : {std::pair(y, down), {x, across}}) {
      if (axis.before != 0)
        require(axis.before.is_fixed() ? axis.before.fixed() - 1 < at
                                       : b.Index(axis.before) < at + 1);
      if (axis.after != 0) require(at < b.Index(axis.before + axis.extent));
    }
    const Expr inside = b.Let("is_inside", is_inside.value_or(ir::Splat(1, ir::kBool)));
    const Expr pixel = b.Let("pixel", Select(inside,
                                             (y - b.Index(down.before)) * b.Index(across.extent) +
                                                 (x - b.Index(across.before)),
                                             0));
    const Expr stored = LoadVector(line.start + pixel * run + k % run, lanes, lanes);
    return Select(inside, b.Let("read", panel.Widen(b, stored)), Broadcast(padding_, lanes));
  }

 private:
  // In the buffer's elements, which may be words.
  int64_t PixelSize(const GpuPanel& panel) const {
    return window_.channels / (panel.origin.buffer.element == ir::Scalar::kI32 ? kBytesInWord : 1);
  }

  const OpenWindow window_;
  const Expr first_row_;
  const Expr padding_;
};

// Whether `reach` positions from `first` on are all clear of the padding.
Expr IsInside(Builder& b, const OpenWindowAxis& axis, const Expr& first, int64_t reach) {
  if (axis.before == 0 && axis.after == 0) return ir::Splat(1, ir::kBool);
  return (-1 < first) & (first < b.Index(axis.extent - reach + 1));
}

class Im2col final : public RowReader {
 public:
  Im2col(const Window& window, const OpenWindow& open)
      : RowReader(open.Stops(), window.Depth()), window_(window), open_(open) {}

  bool is_gathered() const override { return true; }
  Size Elements() const override { return open_.Elements(); }
  Size RunLength() const override { return window_.channels; }

  std::optional<int64_t> Locate(int64_t row, int64_t k) const override {
    const auto& [images, down, across, channels] = window_;
    const int64_t line = row / across.Stops();
    const int64_t y = down.At(line % down.Stops(), k / channels / across.taps);
    const int64_t x = across.At(row % across.Stops(), k / channels % across.taps);
    if (y < 0 || y >= down.extent || x < 0 || x >= across.extent) return std::nullopt;
    return ((line / down.Stops() * down.extent + y) * across.extent + x) * channels + k % channels;
  }

  int64_t CopyLength(const MicroKernel& /*micro_kernel*/) const override {
    return window_.across.taps * window_.channels;
  }

  std::optional<Size> RunStride() const override {
    if (window_.across.Reach() != window_.across.taps) return std::nullopt;
    return open_.across.extent * (window_.down.dilation * window_.channels);
  }

  Expr StartInPlace(Builder& b, const Expr& row) const override {
    const auto& [images, down, across, channels] = open_;
    const auto [image, top, left] = CornerOf(b, row);
    return Select(IsInside(b, down, top, down.Reach()) & IsInside(b, across, left, across.taps),
                  LineStart(b, image, top) + left * channels, -1);
  }

  void CopyRow(Builder& b, const RowCopier& copier, const Expr& row, const Range& depth,
               const Address& to) const override {
    const auto& [images, down, across, channels] = open_;
    const int64_t run = across.taps * channels;
    const auto [image, top, left] = CornerOf(b, row);
    const Expr is_one_run =
        across.dilation == 1 ? IsInside(b, across, left, across.taps) : ir::Splat(0, ir::kBool);
    b.For("tap_y", depth.begin / run, depth.end / run, 1, [&](const Expr& tap_y) {
      const Expr y = b.Let("y", top + tap_y * down.dilation);
      const Expr start = b.Let("start", LineStart(b, image, y));
      const Expr is_whole = b.Let("is_whole", IsInside(b, down, y, 1) & is_one_run);
      b.If(is_whole, [&] { copier.CopyRun(start + left * channels, to + tap_y * run, run); });
      b.If(!is_whole, [&] {
        b.For("tap_x", 0, across.taps, 1, [&](const Expr& tap_x) {
          const Expr x = b.Let("x", left + tap_x * across.dilation);
          const Address place = b.Let("place", to + tap_y * run + tap_x * channels);
          const Expr is_inside =
              b.Let("is_inside", IsInside(b, down, y, 1) & IsInside(b, across, x, 1));
          b.If(is_inside, [&] { copier.CopyRun(start + x * channels, place, channels); });
          b.If(!is_inside, [&] { copier.PadRun(place, channels); });
        });
      });
    });
  }

  std::shared_ptr<const GpuGather> GatherOnGpu(const Expr& first_row,
                                               const Expr& padding) const override {
    return std::make_shared<GpuIm2col>(open_, first_row, padding);
  }

 private:
  // Of the window at one stop. It may be in the padding.
  struct Corner {
    Expr image;
    Expr top;
    Expr left;
  };

  Corner CornerOf(Builder& b, const Expr& row) const {
    const auto& [images, down, across, channels] = open_;
    const Expr height = b.Index(down.Stops());
    const Expr width = b.Index(across.Stops());
    const Expr line = b.Let("line", row / width);
    const Expr image = b.Let("image", images == 1 ? Expr(0) : line / height);
    return {image, b.Let("top", (line - image * height) * down.stride - b.Index(down.before)),
            b.Let("left", (row - line * width) * across.stride - b.Index(across.before))};
  }

  Expr LineStart(Builder& b, const Expr& image, const Expr& y) const {
    return (image * b.Index(open_.down.extent) + y) * b.Index(open_.across.extent * open_.channels);
  }

  const Window window_;
  const OpenWindow open_;
};

}  // namespace

std::shared_ptr<const RowReader> MakeIm2col(const Window& window) {
  return MakeIm2col(window, Opened(window, {}));
}

std::shared_ptr<const RowReader> MakeIm2col(const Window& window, const OpenWindow& open) {
  return std::make_shared<Im2col>(window, open);
}

}  // namespace tiletune
