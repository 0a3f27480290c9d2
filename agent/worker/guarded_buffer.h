// Sanitizers cannot see into generated code, so the page tables do the watching: a buffer lies
// between unmapped ranges, and what is left of its own pages is a band of poison.
#pragma once

#include <array>

#include "agent/runtime/mapping.h"
#include "agent/worker/backend.h"
#include "agent/worker/band.h"
#include "agent/worker/evict.h"

namespace tiletune {

class GuardedBuffer final : public WatchedBuffer {
 public:
  // The poison touches every page. The heat moves a buffer that is to be timed.
  GuardedBuffer(const fb::BufferT& buffer, fb::Placement placement, uint32_t heat = 0);
  ~GuardedBuffer() override;

  // From here on, a buffer that takes them all past this throws std::bad_alloc. Guards do not
  // count.
  static void LimitAll(uint64_t bytes);

  std::byte* address() const { return bytes_.data(); }

  void Write(const std::function<void(std::span<std::byte>)>& write) override { write(bytes_); }
  void Poison() override;
  void MakeReadOnly() override;
  void Evict() override { EvictFromCaches(bytes_); }
  std::span<const std::byte> Read() override { return bytes_; }
  std::optional<std::string> Locate(const std::byte* address) const override;
  std::optional<std::string> FindStrayWrite() override;

 private:
  std::array<std::span<std::byte>, 2> Surroundings() const;

  std::string name_;
  Band band_;
  Mapping mapping_;
  std::span<std::byte> pages_;
  std::span<std::byte> bytes_;
};

}  // namespace tiletune
