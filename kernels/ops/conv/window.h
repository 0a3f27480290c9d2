// How a convolution makes its rows of data: each is what a window covers at one stop on an image.
// Images are [images,h,w,c], and a row runs over the window's height, its width and the channels.
#pragma once

#include <cstdint>
#include <string>
#include "kernels/ops/registry.h"

namespace tiletune {

// Along one axis.
struct WindowAxis {
  int64_t extent = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  // Of padding.
  int64_t before = 0;
  int64_t after = 0;

  int64_t Reach() const { return (taps - 1) * dilation + 1; }
  int64_t Slack() const { return before + extent + after - Reach(); }
  int64_t Stops() const { return Slack() < 0 ? 0 : Slack() / stride + 1; }

  // Outside [0, extent), it is in the padding.
  template <typename Index>
  Index At(const Index& stop, const Index& tap) const {
    return stop * stride + tap * dilation - before;
  }

  bool operator==(const WindowAxis&) const = default;
};

struct Window {
  int64_t images = 1;
  WindowAxis down;
  WindowAxis across;
  int64_t channels = 1;

  // Of all the images.
  int64_t Size() const { return images * down.extent * across.extent * channels; }
  int64_t Stops() const { return images * down.Stops() * across.Stops(); }

  // The values under it at one stop.
  int64_t Depth() const { return down.taps * across.taps * channels; }

  bool operator==(const Window&) const = default;
};

// From the keys of a conv. Throws InputError.
Window ParseWindow(const Keys& keys);

// Throws InputError unless the window has a stop, and sizes that can be multiplied.
void CheckWindow(const Window& window);

// The keys of a conv with `n` output channels.
std::string Spell(const Window& window, int64_t n);

}  // namespace tiletune
