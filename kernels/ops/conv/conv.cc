#include "kernels/ops/conv/conv.h"

#include <algorithm>

#include "kernels/ops/conv/im2col.h"

namespace tiletune {
namespace {

MatmulParams Under(const Window& window, MatmulParams params) {
  params.packs_ahead = true;
  params.m = window.Stops();
  params.k = window.Depth();
  return params;
}

// Leaves it only these stops, and returns the rows of the image that they need.
Interval NarrowTo(WindowAxis& axis, Interval stops) {
  const int64_t first = axis.At<int64_t>(stops.begin, 0);
  const int64_t end = axis.At<int64_t>(stops.end - 1, axis.taps - 1) + 1;
  const Interval rows{std::max<int64_t>(first, 0), std::min(end, axis.extent)};
  axis.extent = rows.size();
  axis.before = rows.begin - first;
  axis.after = end - rows.end;
  return rows;
}

Workload ParseConv(const Keys& keys) {
  const Window window = ParseWindow(keys);
  CheckWindow(window);
  return Workload::Make<Convolution>(window, ParseSharedKeys(keys));
}

}  // namespace

Convolution::Convolution(const Window& w, const MatmulParams& params)
    : Matmul(Under(w, params), MakeIm2col(w),
             {.data = {w.images, w.down.extent, w.across.extent, w.channels},
              .weight = {params.n, w.down.taps, w.across.taps, w.channels},
              .out = {w.images, w.down.Stops(), w.across.Stops(), params.n}}),
      window_(w) {}

std::string Convolution::Spelling() const {
  return "conv:" + Spell(window_, params().n) + SpellOptions();
}

std::string Convolution::Identifier() const {
  return "conv_" + AsIdentifier(Spell(window_, params().n)) + IdentifyOptions();
}

int64_t Convolution::Rows() const {
  if (params().batch > 1) return params().batch;
  if (window_.images > 1) return window_.images;
  // A tile that lay wholly in the padding would have no image.
  const WindowAxis& down = window_.down;
  return std::max(down.before, down.after) >= down.Reach() ? 1 : down.Stops();
}

RowTile Convolution::TileRows(Interval rows) const {
  if (params().batch > 1) return Matmul::TileRows(rows);
  Window window = window_;
  std::map<std::string, Interval> inputs = EpilogueParts(rows);
  if (window_.images > 1) {
    window.images = rows.size();
    inputs["data"] = rows * (window_.Elements() / window_.images);
  } else {
    inputs["data"] = NarrowTo(window.down, rows) * (window.across.extent * window.channels);
  }
  return {Workload::Make<Convolution>(window, params()), inputs};
}

Workload Convolution::Resized(const Shape& sizes) const {
  Window window = window_.With(std::span(sizes).last(window_.List().size()));
  window.images = std::max<int64_t>(window.images, 1);
  for (WindowAxis* axis : {&window.down, &window.across})
    axis->extent = std::max<int64_t>(axis->extent - std::min<int64_t>(axis->Slack(), 0), 1);
  return Workload::Make<Convolution>(window, params());
}

std::shared_ptr<const RowReader> Convolution::OpenRows(const Sizes& sizes) const {
  return MakeIm2col(window_, WindowAt(sizes));
}

OpenWindow Convolution::WindowAt(const Sizes& sizes) const {
  const Sizes own = window_.List();
  return window_.With<Size>(sizes.empty() ? std::span(own) : std::span(sizes).last(own.size()));
}

Workload Convolution::With(const MatmulParams& params) const {
  return Workload::Make<Convolution>(window_, params);
}

OperationKind ConvKind() {
  return {
      "conv",
      {"h", "w", "c", "n", "kernel"},
      {"stride", "dilation", "pad", "images", "batch", "dtype", "acc", "epilogue", "math", "panel"},
      "h=56,w=56,c=64,n=64,kernel=3x3,pad=1",
      ParseConv};
}

}  // namespace tiletune
