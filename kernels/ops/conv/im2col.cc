#include "kernels/ops/conv/im2col.h"

namespace tiletune {
namespace {

class GpuIm2col final : public GpuGather {
 public:
  GpuIm2col(const Window& window, Expr first_row, Expr padding)
      : window_(window), first_row_(std::move(first_row)), padding_(std::move(padding)) {}

  GpuLine Line(Builder& b, const GpuPanel& panel, const std::string& name,
               const Expr& outer) const override {
    const auto& [images, down, across, channels] = window_;
    const Expr row = b.Let("row", first_row_ + panel.Clamp(outer));
    const Expr image = row / (down.Stops() * across.Stops()) % images;
    return {b.Let(name, panel.origin + image * (down.extent * across.extent * PixelSize(panel))),
            b.Let("top", row / across.Stops() % down.Stops() * down.stride),
            b.Let("left", row % across.Stops() * across.stride)};
  }

  // A read in the padding takes the image's first pixel, and drops it.
  Expr Read(Builder& b, const GpuPanel& panel, const GpuLine& line, const Expr& k) const override {
    const WindowAxis& down = window_.down;
    const WindowAxis& across = window_.across;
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
      if (axis.before > 0) require(axis.before - 1 < at);
      if (axis.after > 0) require(at < axis.before + axis.extent);
    }
    const Expr inside = b.Let("is_inside", is_inside.value_or(ir::Splat(1, ir::kBool)));
    const Expr pixel =
        b.Let("pixel", Select(inside, (y - down.before) * across.extent + (x - across.before), 0));
    const Expr stored = LoadVector(line.start + pixel * run + k % run, lanes, lanes);
    return Select(inside, b.Let("read", panel.Widen(b, stored)), Broadcast(padding_, lanes));
  }

 private:
  // In the buffer's elements, which may be words.
  int64_t PixelSize(const GpuPanel& panel) const {
    return window_.channels / (panel.origin.buffer.element == ir::Scalar::kI32 ? kBytesInWord : 1);
  }

  const Window window_;
  const Expr first_row_;
  const Expr padding_;
};

// Whether `reach` positions from `first` on are all clear of the padding.
Expr IsInside(const WindowAxis& axis, const Expr& first, int64_t reach) {
  if (axis.before == 0 && axis.after == 0) return ir::Splat(1, ir::kBool);
  return (-1 < first) & (first < axis.extent - reach + 1);
}

class Im2col final : public RowReader {
 public:
  explicit Im2col(const Window& window)
      : RowReader(window.Stops(), window.Depth()), window_(window) {}

  bool is_gathered() const override { return true; }
  int64_t Size() const override { return window_.Size(); }
  int64_t RunLength() const override { return window_.channels; }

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

  void CopyRow(Builder& b, const RowCopier& copier, const Expr& row, const Range& depth,
               const Address& to) const override {
    const auto& [images, down, across, channels] = window_;
    const int64_t run = across.taps * channels;
    const Expr line = b.Let("line", row / across.Stops());
    const Expr image = b.Let("image", images == 1 ? Expr(0) : line / down.Stops());
    const Expr left = b.Let("left", across.At<Expr>(row - line * across.Stops(), 0));
    const Expr is_one_run =
        across.dilation == 1 ? IsInside(across, left, across.taps) : ir::Splat(0, ir::kBool);
    b.For("tap_y", depth.begin / run, depth.end / run, 1, [&](const Expr& tap_y) {
      const Expr y = b.Let("y", down.At(line - image * down.Stops(), tap_y));
      const Expr start = b.Let("start", (image * down.extent + y) * (across.extent * channels));
      const Expr is_whole = b.Let("is_whole", IsInside(down, y, 1) & is_one_run);
      b.If(is_whole, [&] { copier.CopyRun(start + left * channels, to + tap_y * run, run); });
      b.If(!is_whole, [&] {
        b.For("tap_x", 0, across.taps, 1, [&](const Expr& tap_x) {
          const Expr x = b.Let("x", left + tap_x * across.dilation);
          const Address place = b.Let("place", to + tap_y * run + tap_x * channels);
          const Expr is_inside = b.Let("is_inside", IsInside(down, y, 1) & IsInside(across, x, 1));
          b.If(is_inside, [&] { copier.CopyRun(start + x * channels, place, channels); });
          b.If(!is_inside, [&] { copier.PadRun(place, channels); });
        });
      });
    });
  }

  std::shared_ptr<const GpuGather> GatherOnGpu(const Expr& first_row,
                                               const Expr& padding) const override {
    return std::make_shared<GpuIm2col>(window_, first_row, padding);
  }

 private:
  const Window window_;
};

}  // namespace

std::shared_ptr<const RowReader> MakeIm2col(const Window& window) {
  return std::make_shared<Im2col>(window);
}

}  // namespace tiletune
