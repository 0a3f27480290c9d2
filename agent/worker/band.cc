#include "agent/worker/band.h"

namespace tiletune {
namespace {

uint32_t NextWord() {
  constexpr uint32_t kSignallingBfloat16 = 0xff81;
  constexpr uint32_t kPayloads = 63;
  static uint32_t count = 0;
  ++count;
  return (kSignallingBfloat16 + count / kPayloads % kPayloads) << 16 |
         (kSignallingBfloat16 + count % kPayloads);
}

}  // namespace

Band::Band() : word_(NextWord()) {}

void Band::Paint(std::span<std::byte> bytes, int64_t offset) const {
  for (std::byte& byte : bytes) byte = At(offset++);
}

std::optional<int64_t> Band::FindChange(std::span<const std::byte> bytes, int64_t offset) const {
  for (const std::byte byte : bytes) {
    if (byte != At(offset)) return offset;
    ++offset;
  }
  return std::nullopt;
}

}  // namespace tiletune
