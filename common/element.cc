#include "common/element.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cfloat>
#include <cmath>
#include <cstring>
#include <limits>

#include "common/error.h"

namespace tiletune {
namespace {

constexpr std::array kTraits = std::to_array<ElementTraits>({
    {4, false, -FLT_MAX, FLT_MAX, "float32", "f4", "float"},
    {2, false, -65504, 65504, "float16", "f2", "uint16_t"},
    {4, true, INT32_MIN, INT32_MAX, "int32", "i4", "int32_t"},
    {1, true, INT8_MIN, INT8_MAX, "int8", "i1", "int8_t"},
    {1, true, 0, UINT8_MAX, "uint8", "u1", "uint8_t"},
    {8, false, -DBL_MAX, DBL_MAX, "float64", "f8", "double"},
    {2, true, INT16_MIN, INT16_MAX, "int16", "i2", "int16_t"},
    {2, true, 0, UINT16_MAX, "uint16", "u2", "uint16_t"},
    {4, true, 0, UINT32_MAX, "uint32", "u4", "uint32_t"},
    {8, true, -0x1p63, 0x1p63, "int64", "i8", "int64_t"},
    {8, true, 0, 0x1p64, "uint64", "u8", "uint64_t"},
    {1, true, 0, 1, "bool", "b1", "uint8_t"},
});

constexpr int kHalfSign = 0x8000;
constexpr int kHalfInfinity = 0x7c00;
constexpr int kHalfNan = 0x7e00;

double PowerOfTwo(int exponent) {
  return std::bit_cast<double>(static_cast<uint64_t>(1023 + exponent) << 52);
}

double FromHalf(uint16_t bits) {
  const int size = bits & ~kHalfSign;
  // Denormals have the steps of the least exponent, so its leading 1 counts as one of them.
  const int exponent = std::max(size >> 10, 1);
  const double steps = size - ((exponent - 1) << 10);
  const double value = size < kHalfInfinity    ? steps * PowerOfTwo(exponent - 25)
                       : size == kHalfInfinity ? HUGE_VAL
                                               : NAN;
  return bits == size ? value : -value;
}

uint16_t ToHalf(double value) {
  if (std::isnan(value)) return kHalfNan;
  const double size = std::min(std::abs(value), 0x1p16);
  const int exponent = std::ilogb(std::max(size, kMinNormalHalf)) + 15;
  const auto steps = static_cast<int>(std::rint(size * PowerOfTwo(25 - exponent)));
  return (std::signbit(value) ? kHalfSign : 0) + ((exponent - 1) << 10) + steps;
}

template <typename T>
T Read(const void* array, size_t index) {
  T value;
  std::memcpy(&value, static_cast<const char*>(array) + index * sizeof(T), sizeof(T));
  return value;
}

template <typename T>
void Write(void* array, size_t index, T value) {
  std::memcpy(static_cast<char*>(array) + index * sizeof(T), &value, sizeof(T));
}

template <typename T>
T Saturate(double value) {
  using Limits = std::numeric_limits<T>;
  if (std::isnan(value)) return 0;
  if (value >= static_cast<double>(Limits::max())) return Limits::max();
  return static_cast<T>(std::rint(std::max(value, static_cast<double>(Limits::min()))));
}

}  // namespace

const ElementTraits& TraitsOf(Element element) { return kTraits.at(static_cast<size_t>(element)); }

std::optional<Element> FindElement(std::string_view name) {
  const auto* const found = std::ranges::find(kTraits, name, &ElementTraits::name);
  if (found == kTraits.end()) return std::nullopt;
  return static_cast<Element>(found - kTraits.begin());
}

float RoundToBfloat16(float x) {
  if (std::isnan(x)) return NAN;
  if (std::abs(x) < FLT_MIN) return std::copysign(0.0F, x);
  const auto bits = std::bit_cast<uint32_t>(x);
  return std::bit_cast<float>((bits + 0x7fff + (bits >> 16 & 1)) & 0xffff0000);
}

double ReadElement(Element element, const void* array, size_t index) {
  switch (element) {
    case Element::kF32: return Read<float>(array, index);
    case Element::kF16: return FromHalf(Read<uint16_t>(array, index));
    case Element::kI32: return Read<int32_t>(array, index);
    case Element::kI8: return Read<int8_t>(array, index);
    case Element::kU8: return Read<uint8_t>(array, index);
    case Element::kF64: return Read<double>(array, index);
    case Element::kI16: return Read<int16_t>(array, index);
    case Element::kU16: return Read<uint16_t>(array, index);
    case Element::kU32: return Read<uint32_t>(array, index);
    case Element::kI64: return static_cast<double>(Read<int64_t>(array, index));
    case Element::kU64: return static_cast<double>(Read<uint64_t>(array, index));
    case Element::kBool: return Read<uint8_t>(array, index) != 0 ? 1 : 0;
  }
  ReportBug("unknown element type");
}

void WriteElement(Element element, void* array, size_t index, double value) {
  switch (element) {
    case Element::kF32: return Write(array, index, static_cast<float>(value));
    case Element::kF16: return Write(array, index, ToHalf(value));
    case Element::kI32: return Write(array, index, Saturate<int32_t>(value));
    case Element::kI8: return Write(array, index, Saturate<int8_t>(value));
    case Element::kU8: return Write(array, index, Saturate<uint8_t>(value));
    case Element::kF64: return Write(array, index, value);
    case Element::kI16: return Write(array, index, Saturate<int16_t>(value));
    case Element::kU16: return Write(array, index, Saturate<uint16_t>(value));
    case Element::kU32: return Write(array, index, Saturate<uint32_t>(value));
    case Element::kI64: return Write(array, index, Saturate<int64_t>(value));
    case Element::kU64: return Write(array, index, Saturate<uint64_t>(value));
    case Element::kBool: return Write(array, index, value != 0);
  }
}

}  // namespace tiletune
