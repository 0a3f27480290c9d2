#pragma once

#include <cstdint>

namespace tiletune {

// Caps the address space, turns core dumps off and, where seccomp exists, allows only the system
// calls that computing needs: no file, socket or process can be opened or made afterwards.
void EnterSandbox(uint64_t memory_bytes);

}  // namespace tiletune
