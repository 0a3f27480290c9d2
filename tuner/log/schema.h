#pragma once

#include <cstdint>
#include <span>
#include <string_view>

namespace tiletune {

// SQLite's application_id for our files: "TILE".
inline constexpr int64_t kApplicationId = 0x54494c45;

// Script i makes format kOldestLogFormat + i. A released script's tables are never changed.
std::span<const std::string_view> Migrations();

}  // namespace tiletune
