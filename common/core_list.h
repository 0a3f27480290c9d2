// The kernel's notation for a set of cores: "0-3,6".
#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace tiletune {

// Sorted. Empty if it is malformed.
std::optional<std::vector<int>> ParseCoreList(std::string_view text);
std::string SpellCoreList(std::span<const int> cores);

}  // namespace tiletune
