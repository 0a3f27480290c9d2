// The types of a workload's tensors, and of its sums.
#pragma once

#include <string>
#include <string_view>

#include "common/element.h"

namespace tiletune {

// How weights are stored.
struct WeightFormat {
  // The narrowest type that holds one, and the bits that it takes in memory.
  Element element = Element::kF32;
  int bits = 32;
  // Whether each column has a float by which its sum is multiplied.
  bool is_scaled = false;

  bool operator==(const WeightFormat&) const = default;
};

struct DType {
  std::string_view name = "f32";
  Element data = Element::kF32;
  WeightFormat weight;
  // The least precision that a sum may have. Only `acc=f16` makes it a half.
  Element sum = Element::kF32;

  bool is_integer() const { return sum == Element::kI32; }

  // Of a bias and a residual, and of the output unless it is requantised.
  Element result() const { return is_integer() ? Element::kI32 : data; }

  bool operator==(const DType&) const = default;
};

// Data less its zero point can be 255 in size, and a weight 128.
inline constexpr int64_t kMaxIntegerDepth = INT32_MAX / (255 * 128);

// From normalized text. Throws InputError.
DType ParseDType(std::string_view name);

// As in a workload: "f16,acc=f16".
std::string Spell(const DType& dtype);

}  // namespace tiletune
