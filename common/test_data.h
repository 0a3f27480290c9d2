// Seeded inputs. The tuner and the device each generate them, to the same bits on any processor,
// so that large weights never cross the wire.
#pragma once

#include <cstdint>
#include <span>

#include "common/element.h"

namespace tiletune {

struct Pattern {
  uint64_t seed = 0;
  // Integers from 1 to this, of either sign. 0 asks for reals, uniform in [-1, 1).
  uint32_t max_integer = 0;
  float scale = 1;
  // With a period, only positions [window_begin, window_end) of each period are non-zero.
  uint64_t period = 0;
  uint64_t window_begin = 0;
  uint64_t window_end = 0;
  // Added last, to the zeros too. The scale must then be a power of two, or a fused multiply-add
  // would give other bits.
  float offset = 0;
};

// Values are rounded to the element type. Halves are never denormal, as a GPU may flush those.
void Fill(std::span<std::byte> array, Element element, const Pattern& pattern);

}  // namespace tiletune
