// The poison that lies around a buffer. It is a NaN as a float, a half or a bfloat16. Each buffer's
// has bits of its own, and arithmetic changes them, since a kernel that runs past its end writes
// what it has read there, and NaNs keep their bits.
#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <span>

namespace tiletune {

// Offsets are from the start of the buffer, and may be negative.
class Band {
 public:
  Band();

  uint32_t word() const { return word_; }

  void Paint(std::span<std::byte> bytes, int64_t offset) const;

  // The offset of the first byte that is not as it was painted.
  std::optional<int64_t> FindChange(std::span<const std::byte> bytes, int64_t offset) const;

 private:
  std::byte At(int64_t offset) const { return static_cast<std::byte>(word_ >> (offset & 3) * 8); }

  uint32_t word_;
};

}  // namespace tiletune
