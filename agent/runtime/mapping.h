#pragma once

#include <cstddef>
#include <span>
#include <utility>

namespace tiletune {

size_t PageSize();

// Whole pages of anonymous memory, which start out inaccessible.
class Mapping {
 public:
  // Throws JobError when memory has run out.
  explicit Mapping(size_t bytes);
  // A whole file instead, for reading. Throws InputError.
  static Mapping OfFile(const char* path);
  Mapping(Mapping&& other) noexcept : pages_(std::exchange(other.pages_, {})) {}
  ~Mapping();

  std::span<std::byte> pages() const { return pages_; }

 private:
  explicit Mapping(std::span<std::byte> pages) : pages_(pages) {}

  std::span<std::byte> pages_;
};

// `access` is made of mprotect's PROT_ flags. Throws JobError if the system refuses.
void Protect(std::span<std::byte> pages, int access);

}  // namespace tiletune
