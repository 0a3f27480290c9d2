#include "common/hash.h"

#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>
#include <cstdint>

#include "common/error.h"

namespace tiletune {

std::string Hash(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string RandomId() {
  std::array<uint64_t, 2> bits{};
  if (getentropy(bits.data(), sizeof bits) != 0) {
    throw JobError("the system gives no random numbers: {}", LastSystemError());
  }
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

}  // namespace tiletune
