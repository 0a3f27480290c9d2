#include "common/test_data.h"

#include <cmath>
#include <cstring>

namespace tiletune {
namespace {

// Output `index` of the SplitMix64 generator. The standard distributions differ between libraries.
uint64_t RandomBits(uint64_t seed, uint64_t index) {
  uint64_t bits = (seed << 40) + (index + 1) * 0x9e3779b97f4a7c15;
  bits = (bits ^ (bits >> 30)) * 0xbf58476d1ce4e5b9;
  bits = (bits ^ (bits >> 27)) * 0x94d049bb133111eb;
  return bits ^ (bits >> 31);
}

float Real(uint64_t bits) {
  return static_cast<float>(static_cast<int32_t>(bits >> 32)) * 0x1p-31F;
}

float NonZeroInteger(uint64_t bits, uint32_t max) {
  const auto magnitude = static_cast<int32_t>(1 + ((bits >> 32) * max >> 32));
  const int32_t sign = static_cast<int32_t>(bits & 2) - 1;
  return static_cast<float>(sign * magnitude);
}

float ValueAt(size_t index, const Pattern& pattern) {
  if (pattern.period != 0) {
    const uint64_t position = index % pattern.period;
    if (position < pattern.window_begin || position >= pattern.window_end) return pattern.offset;
  }
  const uint64_t bits = RandomBits(pattern.seed, index);
  const float value =
      pattern.scale *
      (pattern.max_integer == 0 ? Real(bits) : NonZeroInteger(bits, pattern.max_integer));
  return pattern.offset == 0 ? value : value + pattern.offset;
}

}  // namespace

void Fill(std::span<std::byte> array, Element element, const Pattern& pattern) {
  const size_t count = array.size() / TraitsOf(element).bytes;
  for (size_t i = 0; i < count; ++i) {
    const float value = ValueAt(i, pattern);
    if (element == Element::kF32) {
      std::memcpy(&array[i * sizeof value], &value, sizeof value);
    } else {
      const bool is_denormal = element == Element::kF16 && std::abs(value) < kMinNormalHalf;
      WriteElement(element, array.data(), i, is_denormal ? 0 : value);
    }
  }
}

}  // namespace tiletune
