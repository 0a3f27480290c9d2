#pragma once

#include <cstddef>
#include <span>

namespace tiletune {

// From every core's caches. ARMv7 has no instruction for it, and loses all else that is in them
// too.
void EvictFromCaches(std::span<const std::byte> bytes);

}  // namespace tiletune
