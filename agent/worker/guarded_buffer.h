// Sanitizers cannot see into generated code, so the page tables do the watching: a buffer lies
// between unmapped ranges, and what is left of its own pages is filled with poison.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>

#include "agent/runtime/mapping.h"
#include "proto/job.h"

namespace tiletune {

// Four of these make a NaN, which spreads to any result that depends on it.
inline constexpr std::byte kPoison{0xff};

class GuardedBuffer {
 public:
  // The buffer starts out poisoned, and so every page has been touched.
  GuardedBuffer(const fb::BufferT& buffer, fb::Placement placement);

  std::span<std::byte> bytes() const { return bytes_; }
  std::span<float> floats() const {
    return {reinterpret_cast<float*>(bytes_.data()), bytes_.size() / sizeof(float)};
  }

  void MakeReadOnly() const;

  // Such as "12 bytes past the end of 'out'", for an address in the buffer or its guards.
  std::optional<std::string> Locate(const std::byte* address) const;

  // Where the poison around the buffer was overwritten, if it was.
  std::optional<std::string> FindStrayWrite() const;

 private:
  std::string name_;
  Mapping mapping_;
  std::span<std::byte> pages_;
  std::span<std::byte> bytes_;
};

}  // namespace tiletune
