// A Vulkan driver that is lavapipe, with the ways of other GPUs that $TILETUNE_TEST_QUIRK names:
//
//   no-timestamps    as on many phones
//   wrapping-clock   36 valid bits, which wrap within each submission of 96,000 ticks of 52 ns
//   non-coherent     the host works on a copy, until it flushes or invalidates
//   discrete         the same, and device-local memory cannot be mapped
//   uncached         device-local memory is mapped, but the host's caches do not hold it
//   small            256 threads and 16,384 shared bytes
//   version-1.0      so that no optional feature can be asked for
//   lose, crash      once in a folder, at a submission after a worker's fourth pipeline
//   drop             the same, but the commands are skipped and the fence is signalled
//   refuse           every pipeline fails to compile
//   crash-at-start   before there is an instance
//   crash-in-compiler
//   skip-dispatches  all but the first are left out
//   newer-driver     by its version alone
//   count            says so when it dispatches, and when it is given a pipeline cache's data
//
// With $TILETUNE_TEST_INTEGRATED, it does not say that it is software.

#include <dlfcn.h>
#include <fcntl.h>
#include <vulkan/vulkan.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <cstring>
#include <map>
#include <string>
#include <vector>

namespace {

bool Is(std::string_view quirk) {
  const char* chosen = std::getenv("TILETUNE_TEST_QUIRK");
  return chosen != nullptr && chosen == quirk;
}

bool HasOddMemory() { return Is("non-coherent") || Is("discrete") || Is("uncached"); }

template <typename Function>
Function* Lavapipe(const char* symbol) {
  static void* const library = dlopen("libvulkan_lvp.so", RTLD_NOW);
  return reinterpret_cast<Function*>(dlsym(library, symbol));
}

std::map<std::string, PFN_vkVoidFunction> originals;
#define ORIGINAL(name) reinterpret_cast<PFN_##name>(originals.at(#name))

struct Allocation {
  VkDeviceSize size = 0;
  void* real = nullptr;
  std::vector<char> copy;
};
std::map<VkDeviceMemory, Allocation> allocations;
int pipelines = 0;

void GetProperties(VkPhysicalDevice gpu, VkPhysicalDeviceProperties* properties) {
  ORIGINAL(vkGetPhysicalDeviceProperties)(gpu, properties);
  if (std::getenv("TILETUNE_TEST_INTEGRATED") != nullptr)
    properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_INTEGRATED_GPU;
  if (Is("newer-driver")) ++properties->driverVersion;
  if (Is("discrete")) properties->deviceType = VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  if (Is("wrapping-clock")) properties->limits.timestampPeriod = 52;
  if (Is("version-1.0")) properties->apiVersion = VK_API_VERSION_1_0;
  if (!Is("small")) return;
  properties->limits.maxComputeWorkGroupInvocations = 256;
  properties->limits.maxComputeSharedMemorySize = 16384;
}

void GetQueues(VkPhysicalDevice gpu, uint32_t* count, VkQueueFamilyProperties* families) {
  ORIGINAL(vkGetPhysicalDeviceQueueFamilyProperties)(gpu, count, families);
  if (families != nullptr && Is("no-timestamps")) families->timestampValidBits = 0;
  if (families != nullptr && Is("wrapping-clock")) families->timestampValidBits = 36;
}

VkResult GetTimestamps(VkDevice device, VkQueryPool pool, uint32_t first, uint32_t count,
                       size_t size, void* data, VkDeviceSize stride, VkQueryResultFlags flags) {
  if (!Is("wrapping-clock")) {
    return ORIGINAL(vkGetQueryPoolResults)(device, pool, first, count, size, data, stride, flags);
  }
  static_cast<uint64_t*>(data)[0] = (uint64_t{1} << 36) - 1000;
  static_cast<uint64_t*>(data)[1] = 95000;
  return VK_SUCCESS;
}

void GetMemory(VkPhysicalDevice gpu, VkPhysicalDeviceMemoryProperties* memory) {
  ORIGINAL(vkGetPhysicalDeviceMemoryProperties)(gpu, memory);
  if (!HasOddMemory()) return;
  const VkFlags cached = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
  memory->memoryTypeCount = 2;
  memory->memoryTypes[0] = {cached};
  memory->memoryTypes[1] = {VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT | (Is("discrete") ? 0 : cached)};
  if (Is("uncached")) memory->memoryTypes[1].propertyFlags ^= VK_MEMORY_PROPERTY_HOST_CACHED_BIT;
}

void GetNeeds(VkDevice device, VkBuffer buffer, VkMemoryRequirements* needs) {
  ORIGINAL(vkGetBufferMemoryRequirements)(device, buffer, needs);
  if (HasOddMemory()) needs->memoryTypeBits = 3;
}

VkResult Allocate(VkDevice device, const VkMemoryAllocateInfo* asked,
                  const VkAllocationCallbacks* allocator, VkDeviceMemory* memory) {
  VkMemoryAllocateInfo info = *asked;
  info.memoryTypeIndex = 0;
  const VkResult result = ORIGINAL(vkAllocateMemory)(device, &info, allocator, memory);
  allocations[*memory] = {info.allocationSize};
  return result;
}

VkResult Map(VkDevice device, VkDeviceMemory memory, VkDeviceSize offset, VkDeviceSize size,
             VkMemoryMapFlags flags, void** address) {
  const VkResult result = ORIGINAL(vkMapMemory)(device, memory, offset, size, flags, address);
  if (!HasOddMemory()) return result;
  Allocation& allocation = allocations.at(memory);
  allocation.real = *address;
  allocation.copy.resize(allocation.size);
  *address = allocation.copy.data();
  return result;
}

VkResult Flush(VkDevice /*device*/, uint32_t /*count*/, const VkMappedMemoryRange* range) {
  const Allocation& allocation = allocations.at(range->memory);
  std::memcpy(allocation.real, allocation.copy.data(), allocation.size);
  return VK_SUCCESS;
}

VkResult Invalidate(VkDevice /*device*/, uint32_t /*count*/, const VkMappedMemoryRange* range) {
  Allocation& allocation = allocations.at(range->memory);
  std::memcpy(allocation.copy.data(), allocation.real, allocation.size);
  return VK_SUCCESS;
}

VkResult Compile(VkDevice device, VkPipelineCache cache, uint32_t count,
                 const VkComputePipelineCreateInfo* infos, const VkAllocationCallbacks* allocator,
                 VkPipeline* made) {
  ++pipelines;
  if (Is("crash-in-compiler")) raise(SIGSEGV);
  if (Is("refuse")) return VK_ERROR_OUT_OF_HOST_MEMORY;
  return ORIGINAL(vkCreateComputePipelines)(device, cache, count, infos, allocator, made);
}

VkResult MakeCache(VkDevice device, const VkPipelineCacheCreateInfo* info,
                   const VkAllocationCallbacks* allocator, VkPipelineCache* cache) {
  if (Is("count") && info->initialDataSize > 0) std::fputs("cache\n", stderr);
  if (Is("refuse-cache") && info->initialDataSize > 0) return VK_ERROR_INITIALIZATION_FAILED;
  return ORIGINAL(vkCreatePipelineCache)(device, info, allocator, cache);
}

void Dispatch(VkCommandBuffer commands, uint32_t x, uint32_t y, uint32_t z) {
  static int dispatches = 0;
  if (Is("count")) std::fputs("dispatch\n", stderr);
  if (!Is("skip-dispatches") || dispatches++ == 0) ORIGINAL(vkCmdDispatch)(commands, x, y, z);
}

VkResult Submit(VkQueue queue, uint32_t count, const VkSubmitInfo* submissions, VkFence fence) {
  if ((Is("lose") || Is("crash") || Is("drop")) && pipelines > 4 &&
      open("has-failed", O_CREAT | O_EXCL, 0600) >= 0) {
    if (Is("crash")) raise(SIGSEGV);
    return Is("drop") ? ORIGINAL(vkQueueSubmit)(queue, 0, nullptr, fence) : VK_ERROR_DEVICE_LOST;
  }
  return ORIGINAL(vkQueueSubmit)(queue, count, submissions, fence);
}

PFN_vkVoidFunction Substitute(const char* name, PFN_vkVoidFunction original);

PFN_vkVoidFunction GetDeviceFunction(VkDevice device, const char* name) {
  return Substitute(name, ORIGINAL(vkGetDeviceProcAddr)(device, name));
}

PFN_vkVoidFunction Substitute(const char* name, PFN_vkVoidFunction original) {
  const auto erased = [](auto* function) { return reinterpret_cast<PFN_vkVoidFunction>(function); };
  static const std::map<std::string, PFN_vkVoidFunction> substitutes = {
      {"vkGetPhysicalDeviceProperties", erased(GetProperties)},
      {"vkGetPhysicalDeviceQueueFamilyProperties", erased(GetQueues)},
      {"vkGetPhysicalDeviceMemoryProperties", erased(GetMemory)},
      {"vkGetQueryPoolResults", erased(GetTimestamps)},
      {"vkGetBufferMemoryRequirements", erased(GetNeeds)},
      {"vkAllocateMemory", erased(Allocate)},
      {"vkMapMemory", erased(Map)},
      {"vkFlushMappedMemoryRanges", erased(Flush)},
      {"vkInvalidateMappedMemoryRanges", erased(Invalidate)},
      {"vkCreateComputePipelines", erased(Compile)},
      {"vkCreatePipelineCache", erased(MakeCache)},
      {"vkCmdDispatch", erased(Dispatch)},
      {"vkQueueSubmit", erased(Submit)},
      {"vkGetDeviceProcAddr", erased(GetDeviceFunction)}};
  if (original == nullptr || !substitutes.contains(name)) return original;
  originals[name] = original;
  return substitutes.at(name);
}

}  // namespace

// The names are those that Vulkan's loader looks for.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" VkResult vk_icdNegotiateLoaderICDInterfaceVersion(uint32_t* version) {
  if (Is("crash-at-start")) raise(SIGSEGV);
  *version = std::min(*version, 3U);
  return Lavapipe<VkResult(uint32_t*)>(__func__)(version);
}

extern "C" PFN_vkVoidFunction vk_icdGetInstanceProcAddr(VkInstance instance, const char* name) {
  return Substitute(
      name, Lavapipe<PFN_vkVoidFunction(VkInstance, const char*)>(__func__)(instance, name));
}
// NOLINTEND(readability-identifier-naming)
