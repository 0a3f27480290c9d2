// The types that tensors hold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <string_view>

namespace tiletune {

// The numbers go over the wire.
enum class Element : uint8_t { kF32, kF16, kI32, kI8, kU8 };

struct ElementTraits {
  int bytes;
  bool is_integer;
  // The finite range.
  double lowest;
  double highest;
  // As NumPy and C know it. C has no portable half, so there it is the bits.
  std::string_view name;
  std::string_view npy_code;
  std::string_view c_type;
};

const ElementTraits& TraitsOf(Element element);

// IEEE 754's binary16.
inline constexpr double kHalfRoundoff = 0x1p-11;
inline constexpr double kLeastNormalHalf = 0x1p-14;
inline constexpr double kLeastHalf = 0x1p-24;

// Each element type's values are all doubles.
double ReadElement(Element element, const void* array, size_t index);

// Rounds to the nearest, and ties to even. Integers saturate.
void WriteElement(Element element, void* array, size_t index, double value);

}  // namespace tiletune
