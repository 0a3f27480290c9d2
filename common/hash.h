#pragma once

#include <string>
#include <string_view>

namespace tiletune {

// The 128-bit xxHash as 32 hex digits. It names content; it does not resist forgery.
std::string Hash(std::string_view bytes);

// 128 bits from the system's secure source, as 32 hex digits.
std::string RandomId();

}  // namespace tiletune
