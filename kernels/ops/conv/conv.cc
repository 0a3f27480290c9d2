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

int64_t Convolution::Rows() const { return params().batch > 1 ? params().batch : RowsOf(window_); }

RowTile Convolution::TileRows(Interval rows) const {
  if (params().batch > 1) return Matmul::TileRows(rows);
  Window window = window_;
  std::map<std::string, Interval> inputs = EpilogueParts(rows);
  inputs["data"] = NarrowToRows(window, rows);
  return {Workload::Make<Convolution>(window, params()), inputs};
}

Workload Convolution::Resized(const Shape& sizes) const {
  return Workload::Make<Convolution>(Nearest(window_, sizes), params());
}

std::shared_ptr<const RowReader> Convolution::OpenRows(const Sizes& sizes) const {
  return MakeIm2col(window_, WindowAt(sizes));
}

OpenWindow Convolution::WindowAt(const Sizes& sizes) const {
  return tiletune::Opened(window_, sizes);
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
