#include "agent/worker/guarded_buffer.h"

#include <sys/mman.h>

#include <algorithm>

namespace tiletune {
namespace {

// Wide, since a kernel that is one row out would step over a single page. But a model has hundreds
// of buffers, and a 32-bit process few addresses.
constexpr size_t kGuardBytes = sizeof(void*) == 8 ? 1 << 20 : 1 << 16;
constexpr size_t kCacheLine = 64;

uint64_t bytes_left = UINT64_MAX;

// The least room before and after the buffer, within its pages.
struct Margins {
  size_t before = 0;
  size_t after = 0;
};

Margins MarginsFor(const fb::BufferT& buffer, fb::Placement placement, uint32_t heat) {
  if (placement == fb::Placement::Misaligned) return {.before = buffer.alignment};
  if (placement != fb::Placement::Aligned) return {};
  // Buffers that all start a page would alias in the cache as an application's do not.
  const size_t lines = static_cast<size_t>(buffer.role) * (13 + size_t{23} * heat) % 64;
  return {.before = (1 + lines) * kCacheLine, .after = kCacheLine};
}

size_t PaddedBytes(const fb::BufferT& buffer, const Margins& margins) {
  return margins.before + buffer.bytes + margins.after;
}

}  // namespace

void GuardedBuffer::LimitAll(uint64_t bytes) { bytes_left = bytes; }

GuardedBuffer::~GuardedBuffer() { bytes_left += pages_.size(); }

GuardedBuffer::GuardedBuffer(const fb::BufferT& buffer, fb::Placement placement, uint32_t heat)
    : name_(buffer.name),
      mapping_(PaddedBytes(buffer, MarginsFor(buffer, placement, heat)) + 2 * kGuardBytes),
      pages_(mapping_.pages().subspan(kGuardBytes, mapping_.pages().size() - 2 * kGuardBytes)) {
  if (pages_.size() > bytes_left) throw std::bad_alloc();
  Protect(pages_, PROT_READ | PROT_WRITE);
  bytes_left -= pages_.size();
#ifdef MADV_POPULATE_WRITE
  madvise(pages_.data(), pages_.size(), MADV_POPULATE_WRITE);  // Faster than a fault for each.
#endif
  const size_t last_fit = (pages_.size() - buffer.bytes) / buffer.alignment * buffer.alignment;
  bytes_ = pages_.subspan(placement == fb::Placement::GuardAfter
                              ? last_fit
                              : MarginsFor(buffer, placement, heat).before,
                          buffer.bytes);
  Poison();
  for (const auto margin : Surroundings()) band_.Paint(margin, margin.data() - bytes_.data());
}

std::array<std::span<std::byte>, 2> GuardedBuffer::Surroundings() const {
  const size_t start = bytes_.data() - pages_.data();
  return {pages_.first(start), pages_.subspan(start + bytes_.size())};
}

void GuardedBuffer::Poison() { std::ranges::fill(bytes_, kPoison); }

void GuardedBuffer::MakeReadOnly() { Protect(pages_, PROT_READ); }

std::optional<std::string> GuardedBuffer::Locate(const std::byte* address) const {
  const auto offset_in = [&](std::span<std::byte> range) {
    return reinterpret_cast<intptr_t>(address) - reinterpret_cast<intptr_t>(range.data());
  };
  const intptr_t in_mapping = offset_in(mapping_.pages());
  if (in_mapping < 0 || in_mapping >= std::ssize(mapping_.pages())) return std::nullopt;
  return DescribePlace(name_, std::ssize(bytes_), offset_in(bytes_));
}

std::optional<std::string> GuardedBuffer::FindStrayWrite() {
  for (const auto margin : Surroundings()) {
    if (const auto written = band_.FindChange(margin, margin.data() - bytes_.data()))
      return DescribePlace(name_, std::ssize(bytes_), *written);
  }
  return std::nullopt;
}

}  // namespace tiletune
