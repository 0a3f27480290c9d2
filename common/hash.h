#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "common/files.h"

namespace tiletune {

// The 128-bit xxHash as 32 hex digits. It names content; it does not resist forgery.
std::string Hash(std::string_view bytes);

// The same, of bytes that come in pieces.
std::string HashOfPieces(const std::function<void(const Sink&)>& produce);

// The same as two numbers.
using Digest = std::pair<uint64_t, uint64_t>;
Digest DigestOf(std::string_view bytes);

// 128 bits from the system's secure source, as 32 hex digits.
std::string RandomId();

}  // namespace tiletune
