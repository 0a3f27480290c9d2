// The types that tensors hold.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

namespace tiletune {

// The numbers go into packages, and over the wire.
enum class Element : uint8_t {
  kF32,
  kF16,
  kI32,
  kI8,
  kU8,
  kF64,
  kI16,
  kU16,
  kU32,
  kI64,
  kU64,
  kBool
};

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

// By NumPy's name for it.
std::optional<Element> FindElement(std::string_view name);

inline bool IsByte(Element element) { return element == Element::kI8 || element == Element::kU8; }

// IEEE 754's binary16.
inline constexpr double kHalfRoundoff = 0x1p-11;
inline constexpr double kMinNormalHalf = 0x1p-14;
inline constexpr double kMinHalf = 0x1p-24;

// The nearest, or of two the even one. Denormals become 0, as they do on the processors.
float RoundToBfloat16(float x);

// Exact, but for 64-bit integers beyond 2^53.
double ReadElement(Element element, const void* array, size_t index);

// Rounds to the nearest, and ties to even. Integers saturate.
void WriteElement(Element element, void* array, size_t index, double value);

}  // namespace tiletune
