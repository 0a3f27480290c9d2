#pragma once

#include <cstdint>

namespace tiletune {

// Caps the writable memory and the buffers, turns core dumps off and, where seccomp exists, allows
// only the system calls that computing needs: no file, socket or process can be opened or made
// afterwards.
void EnterSandbox(uint64_t memory_bytes);

// A GPU's driver opens files and reserves vast ranges of addresses, so its worker goes without the
// cap and the filter. It only leaves no core dump and no cached shader behind.
void LeaveNoFiles();

}  // namespace tiletune
