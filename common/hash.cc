#include "common/hash.h"

#include <fcntl.h>
#include <unistd.h>
#define XXH_INLINE_ALL
#include <xxhash.h>

#include <array>

#include "common/error.h"
#include "common/files.h"

namespace tiletune {

std::string Hash(std::string_view bytes) {
  const auto [high, low] = DigestOf(bytes);
  return fmt::format("{:016x}{:016x}", high, low);
}

std::string HashOfPieces(const std::function<void(const Sink&)>& produce) {
  XXH3_state_t state;
  XXH3_128bits_reset(&state);
  produce([&](std::string_view piece) { XXH3_128bits_update(&state, piece.data(), piece.size()); });
  const XXH128_hash_t hash = XXH3_128bits_digest(&state);
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

Digest DigestOf(std::string_view bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return {hash.high64, hash.low64};
}

std::string RandomId() {
  std::array<uint64_t, 2> bits{};
  // Not getentropy, which the kernels of old phones lack.
  const Descriptor source(open("/dev/urandom", O_RDONLY | O_CLOEXEC));
  if (read(source.get(), bits.data(), sizeof bits) != sizeof bits) {
    throw JobError("the system gives no random numbers: {}", LastSystemError());
  }
  return fmt::format("{:016x}{:016x}", bits[0], bits[1]);
}

}  // namespace tiletune
