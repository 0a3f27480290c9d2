#include <dlfcn.h>

#include "agent/runtime/driver/vulkan.h"
#include "proto/tables/failure.h"

PFN_vkGetInstanceProcAddr TtLoadVulkan(void) {
#if defined(TILETUNE_STATIC)
  TtFail(kTtDeviceFault,
         "a static worker cannot load Vulkan; put tiletune-gpu-worker beside it, or name that "
         "with the agent's --gpu-worker");
  return NULL;
#else
#ifdef __ANDROID__
  const char* name = "libvulkan.so";
#else
  const char* name = "libvulkan.so.1";
#endif
  void* library = dlopen(name, RTLD_LAZY);
  void* entry = library == NULL ? NULL : dlsym(library, "vkGetInstanceProcAddr");
  if (entry == NULL)
    TtFail(kTtDeviceFault, "there is no %s; install the Vulkan loader and the GPU's driver", name);
  return (PFN_vkGetInstanceProcAddr)entry;
#endif
}
