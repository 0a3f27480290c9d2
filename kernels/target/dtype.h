// The types of a workload's tensors, and of its sums.
#pragma once

#include <string>
#include <string_view>

#include "common/element.h"

namespace tiletune {

// How weights are stored.
struct WeightFormat {
  // The type in which they arrive, and the bits that one takes once it is packed.
  Element element = Element::kF32;
  int bits = 32;
  // Whether each column has a float by which its sum is multiplied.
  bool is_scaled = false;

  // If this is not 0, a weight is (code - zero point) x scale, and so many codes along K share
  // those two. They arrive as ONNX Runtime's MatMulNBits has them.
  int block = 0;
  Element scale = Element::kF32;
  bool has_zero_points = false;

  // The zero point where none is given.
  int middle() const { return 1 << (bits - 1); }
  int block_bytes() const { return block * bits / 8; }

  bool operator==(const WeightFormat&) const = default;
};

struct DType {
  std::string_view name = "f32";
  Element data = Element::kF32;
  WeightFormat weight;
  // The least precision that a sum may have. Only `acc=f16` makes it a half.
  Element sum = Element::kF32;
  // Whether each block of the data is rounded to bytes, with a scale of its own: `act=i8`.
  bool quantises_data = false;

  bool is_integer() const { return sum == Element::kI32; }
  // Data and weights both arrive as floats, and are rounded.
  bool is_bfloat16() const { return weight.element == Element::kF32 && weight.bits == 16; }
  bool has_blocks() const { return weight.block > 0; }

  // Of a bias and a residual, and of the output unless it is requantised.
  Element result() const { return is_integer() ? Element::kI32 : data; }

  bool operator==(const DType&) const = default;
};

// Of a user's own kernel, which may have a use for any extension.
inline constexpr DType kAnyDType = {.name = "any"};

// Data less its zero point can be 255 in size, and a weight 128.
inline constexpr int64_t kMaxIntegerDepth = INT32_MAX / (255 * 128);

inline constexpr int kMinBlock = 16;
inline constexpr int kUsualBlock = 32;
inline constexpr int kMaxBlock = 256;

// With `act=i8`, a block's largest value becomes this code. A block that stays below the second
// becomes zeros, as its reciprocal could overflow.
inline constexpr float kLargestCode = 127;
inline constexpr float kLeastQuantised = 0x1p-118F;

// From normalized text. Throws InputError.
DType ParseDType(std::string_view name);

// As in a workload: "f16,acc=f16" or "q4,block=64,act=i8".
std::string Spell(const DType& dtype);

}  // namespace tiletune
