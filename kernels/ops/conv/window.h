// How a convolution makes its rows of data: each is what a window covers at one stop on an image.
// Images are [images,h,w,c], and a row runs over the window's height, its width and the channels.
#pragma once

#include <cstdint>
#include <string>
#include "kernels/ops/registry.h"

namespace tiletune {

// Along one axis. `Extent` is an integer, or a Size where a run may decide it.
template <typename Extent>
struct BasicWindowAxis {
  Extent extent = 1;
  int64_t taps = 1;
  int64_t stride = 1;
  int64_t dilation = 1;
  // Of padding.
  Extent before = 0;
  Extent after = 0;

  int64_t Reach() const { return (taps - 1) * dilation + 1; }
  Extent Slack() const { return before + extent + after - Reach(); }
  Extent Stops() const {
    const Extent stops = FloorDiv(Slack(), stride) + 1;
    if constexpr (std::same_as<Extent, Size>) {
      return Max(stops, 0);
    } else {
      return std::max<int64_t>(stops, 0);
    }
  }

  // Outside [0, extent), it is in the padding.
  template <typename Index>
  Index At(const Index& stop, const Index& tap) const {
    return stop * stride + tap * dilation - before;
  }

  bool operator==(const BasicWindowAxis&) const = default;
};

template <typename Extent>
struct BasicWindow {
  Extent images = 1;
  BasicWindowAxis<Extent> down;
  BasicWindowAxis<Extent> across;
  int64_t channels = 1;

  // Of all the images.
  Extent Elements() const { return images * down.extent * across.extent * channels; }
  Extent Stops() const { return images * down.Stops() * across.Stops(); }
  // The values under it at one stop.
  int64_t Depth() const { return down.taps * across.taps * channels; }

  // What a run may decide.
  std::vector<Extent> List() const {
    return {images,        down.extent,   down.before, down.after,
            across.extent, across.before, across.after};
  }

  // With those replaced.
  template <typename Other>
  BasicWindow<Other> With(std::span<const Other> list) const {
    const auto axis = [&](const BasicWindowAxis<Extent>& a, size_t first) {
      return BasicWindowAxis<Other>{list[first], a.taps,          a.stride,
                                    a.dilation,  list[first + 1], list[first + 2]};
    };
    return {list[0], axis(down, 1), axis(across, 4), channels};
  }

  bool operator==(const BasicWindow&) const = default;
};

using WindowAxis = BasicWindowAxis<int64_t>;
using Window = BasicWindow<int64_t>;
using OpenWindowAxis = BasicWindowAxis<Size>;
using OpenWindow = BasicWindow<Size>;

// From the keys of a conv. Throws InputError.
Window ParseWindow(const Keys& keys);

// Throws InputError unless the window has a stop, and sizes that can be multiplied.
void CheckWindow(const Window& window);

// The keys of a conv, with `n` output channels if that is given.
std::string Spell(const Window& window, std::optional<int64_t> n);

// As Operation::Rows.
int64_t RowsOf(const Window& window);
// Leaves the window only those rows, and returns the elements of the images that they need.
Interval NarrowToRows(Window& window, Interval rows);

// These take an operation's list of open sizes, which ends with the window's, or is empty.
OpenWindow Opened(const Window& window, const Sizes& sizes);
// With a stop, even where the sizes leave none.
Window Nearest(const Window& window, const Shape& sizes);

}  // namespace tiletune
