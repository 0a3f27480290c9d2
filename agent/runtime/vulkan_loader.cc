#ifdef TILETUNE_STATIC
#include <dlfcn.h>
#define dlopen(name, flags) nullptr  // Or the linker would warn of volk's call.
#endif
#define VOLK_IMPLEMENTATION
#include "agent/runtime/vulkan.h"
#include "common/error.h"

namespace tiletune {

void LoadVulkan() {
#ifdef TILETUNE_STATIC
  throw JobError(
      "a static worker cannot load Vulkan; put tiletune-gpu-worker beside it, or name that with "
      "the agent's --gpu-worker");
#else
  if (volkInitialize() == VK_SUCCESS) return;
  throw JobError("there is no libvulkan.so.1; install the Vulkan loader and the GPU's driver");
#endif
}

}  // namespace tiletune
