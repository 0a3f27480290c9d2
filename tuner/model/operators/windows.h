// Windows that slide over images, which are [batch, channel, ...] here, as ONNX has them.
#pragma once

#include "kernels/ops/conv/window.h"
#include "tuner/model/operators/arrays.h"

namespace tiletune::model {

using WindowAxes = std::vector<OpenWindowAxis>;

inline constexpr int64_t kMaxWindowSize = 1 << 30;

// An attribute with so many sizes, each of which is usually the least.
Shape SizesOf(Op& op, const char* attribute, size_t count, int64_t least);
// Of a convolution's weight, with which the node's kernel_shape must agree.
Sizes TapsOf(Op& op, const Sizes& weight);
// With the node's strides, dilations and padding.
WindowAxes ReadAxes(Op& op, const Sizes& image, const Sizes& taps);

Sizes Each(const WindowAxes& axes, const std::function<Size(const OpenWindowAxis&)>& size);
Sizes StopsOf(Op& op, const WindowAxes& axes);

// Of one or two axes.
OpenWindow WindowOver(WindowAxes axes, const Size& images, int64_t channels);
// Throws InputError if that is beyond the limits.
Window AtUpperBounds(const OpenWindow& window);
// Such as "h=7,w=7,c=8,n=8,kernel=3x3", for the site of a choice among its forms.
std::string SiteOf(const OpenWindow& window, const Size& n);
// Whether a kernel of its own is likely to beat a map, which can fuse and take any layout.
bool IsWorthAKernel(const OpenWindow& window, int64_t n);

// What lies under one tap of the window, when that is at one stop.
Term Under(const WindowAxes& axes, const Terms& stop, const Terms& tap, const Formula& pixel,
           const Term& padding);

// The other way round: the sum over the stops and taps that lie on one pixel.
Term SumOnto(const WindowAxes& axes, const Sizes& stops, const Terms& pixel,
             const std::function<Term(const Terms& stop, const Terms& tap)>& value);

}  // namespace tiletune::model
