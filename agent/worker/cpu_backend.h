#pragma once

#include "agent/worker/backend.h"

namespace tiletune {

// Guarded buffers, and pinned threads.
// The heartbeat is for while it waits for a core.
std::unique_ptr<Backend> MakeCpuBackend(std::function<void()> heartbeat = [] {});

}  // namespace tiletune
