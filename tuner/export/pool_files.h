// The runtime's thread pool, as it was when this tuner was built.
#pragma once

#include <optional>
#include <string_view>

#include "tuner/export/abi.h"

namespace tiletune {

std::string_view PoolHeader();
std::string_view PoolSource();

// There is one only for the system that the tuner itself runs on.
std::optional<std::string_view> PoolObject(const Abi& abi);

}  // namespace tiletune
