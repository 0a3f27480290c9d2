#pragma once

#include <cstdint>
#include <functional>

namespace tiletune {

// For each index from 0 up to `count`, in no order. Throws Interrupted, or what `work` does.
void ForEachOnAllCores(int64_t count, const std::function<void(int64_t)>& work);

}  // namespace tiletune
