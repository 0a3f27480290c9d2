#include "agent/runtime/driver/gpu_buffer.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/tables/failure.h"

enum {
  kStagingBytes = 16 << 20,
  /* The host reads uncached memory a word at a time. From this size, the GPU's copy is quicker. */
  kMaxUncachedBytes = 256 << 10,

  kLocal = VK_MEMORY_PROPERTY_DEVICE_LOCAL_BIT,
  kVisible = VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT,
  kCached = VK_MEMORY_PROPERTY_HOST_CACHED_BIT,
  kCoherent = VK_MEMORY_PROPERTY_HOST_COHERENT_BIT,
  /* Any other property needs a feature turned on. */
  kPlain = kLocal | kVisible | kCached | kCoherent,
};

struct TtGpuBuffer {
  TtGpu* gpu;
  size_t bytes;
  VkBuffer handle;
  VkDeviceMemory memory;
  VkMemoryPropertyFlags flags;
  void* mapped;
  bool is_slow_to_read;
  TtGpuBuffer* staging;
};

/* From the first type that has those properties, and room. Drivers list the plainest first. */
static VkResult AllocateMemory(TtGpuBuffer* buffer, VkMemoryPropertyFlags wish) {
  const VkPhysicalDeviceMemoryProperties* all = &buffer->gpu->physical->memory;
  VkMemoryRequirements needs;
  tt_vk.GetBufferMemoryRequirements(buffer->gpu->device, buffer->handle, &needs);
  VkResult result = VK_ERROR_OUT_OF_DEVICE_MEMORY;
  for (uint32_t i = 0; i < all->memoryTypeCount && result != VK_SUCCESS; ++i) {
    const VkMemoryType* type = &all->memoryTypes[i];
    const bool suits = (type->propertyFlags & wish) == wish &&
                       (type->propertyFlags & ~kPlain) == 0 && (needs.memoryTypeBits >> i & 1) != 0;
    if (!suits || needs.size > all->memoryHeaps[type->heapIndex].size) continue;
    const VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                       .allocationSize = needs.size,
                                       .memoryTypeIndex = i};
    VkDeviceMemory memory = VK_NULL_HANDLE;
    result = tt_vk.AllocateMemory(buffer->gpu->device, &info, NULL, &memory);
    if (result == VK_SUCCESS) buffer->memory = memory, buffer->flags = type->propertyFlags;
  }
  return result;
}

static bool HasCachedMemory(const TtGpu* gpu) {
  const VkPhysicalDeviceMemoryProperties* all = &gpu->physical->memory;
  for (uint32_t i = 0; i < all->memoryTypeCount; ++i) {
    if ((all->memoryTypes[i].propertyFlags & kCached) != 0) return true;
  }
  return false;
}

static VkResult CreateBuffer(TtGpuBuffer* buffer, bool is_staging) {
  const TtGpu* gpu = buffer->gpu;
  const VkBufferCreateInfo info = {.sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
                                   .size = buffer->bytes,
                                   .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT |
                                            VK_BUFFER_USAGE_TRANSFER_SRC_BIT |
                                            VK_BUFFER_USAGE_TRANSFER_DST_BIT};
  VkResult result = tt_vk.CreateBuffer(gpu->device, &info, NULL, &buffer->handle);
  if (result != VK_SUCCESS) return result;

  /* What the host sees of a discrete GPU's memory may be small, and is very slow to read. */
  const bool would_map =
      is_staging || gpu->physical->properties.deviceType != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU;
  const VkMemoryPropertyFlags needed = is_staging ? kVisible : kLocal;
  const VkMemoryPropertyFlags liked = is_staging ? kCached : would_map ? kVisible : 0;
  result = AllocateMemory(buffer, needed | liked);
  if (result != VK_SUCCESS) result = AllocateMemory(buffer, needed);
  if (result == VK_SUCCESS)
    result = tt_vk.BindBufferMemory(gpu->device, buffer->handle, buffer->memory, 0);
  if (result != VK_SUCCESS || !would_map || (buffer->flags & kVisible) == 0) return result;
  buffer->is_slow_to_read = !is_staging && (buffer->flags & kCached) == 0 && HasCachedMemory(gpu);
  return tt_vk.MapMemory(gpu->device, buffer->memory, 0, VK_WHOLE_SIZE, 0, &buffer->mapped);
}

static TtGpuBuffer* MakeBuffer(TtGpu* gpu, size_t bytes, bool is_staging) {
  TtGpuBuffer* buffer = NULL;
  if (!TT_ALLOCATE(buffer, 1)) return NULL;
  *buffer = (TtGpuBuffer){.gpu = gpu, .bytes = bytes};
  char action[32];
  snprintf(action, sizeof action, "allocate %s", TtSpellBytes(bytes).text);
  if (TtCheck(CreateBuffer(buffer, is_staging), action)) return buffer;
  TtFreeGpuBuffer(buffer);
  return NULL;
}

TtGpuBuffer* TtMakeGpuBuffer(TtGpu* gpu, size_t bytes) { return MakeBuffer(gpu, bytes, false); }

void TtFreeGpuBuffer(TtGpuBuffer* buffer) {
  if (buffer == NULL) return;
  TtDropStaging(buffer);
  tt_vk.DestroyBuffer(buffer->gpu->device, buffer->handle, NULL);
  tt_vk.FreeMemory(buffer->gpu->device, buffer->memory, NULL);
  free(buffer);
}

void TtDropStaging(TtGpuBuffer* buffer) {
  TtFreeGpuBuffer(buffer->staging);
  buffer->staging = NULL;
}

VkBuffer TtHandleOf(const TtGpuBuffer* buffer) { return buffer->handle; }

/* Flushes or invalidates the whole allocation, which is the one range sure to be aligned to the
 * device's atoms. */
static bool Synchronize(const TtGpuBuffer* buffer, PFN_vkFlushMappedMemoryRanges action) {
  const VkMappedMemoryRange all = {.sType = VK_STRUCTURE_TYPE_MAPPED_MEMORY_RANGE,
                                   .memory = buffer->memory,
                                   .size = VK_WHOLE_SIZE};
  return (buffer->flags & kCoherent) != 0 ||
         TtCheck(action(buffer->gpu->device, 1, &all), "synchronize mapped memory");
}

/* Returns how many of the bytes the staging buffer takes at a time, or 0. */
static size_t Stage(TtGpuBuffer* buffer, size_t bytes) {
  if (bytes > kStagingBytes) bytes = kStagingBytes;
  if (buffer->staging != NULL && buffer->staging->bytes < bytes) TtDropStaging(buffer);
  if (buffer->staging == NULL) buffer->staging = MakeBuffer(buffer->gpu, bytes, true);
  return buffer->staging != NULL ? bytes : 0;
}

static bool CopyOnGpu(const TtGpuBuffer* from, const TtGpuBuffer* to, VkBufferCopy region) {
  if (!TtBeginCommands(from->gpu, false)) return false;
  tt_vk.CmdCopyBuffer(from->gpu->commands, from->handle, to->handle, 1, &region);
  return TtSubmitCommands(from->gpu, NULL);
}

bool TtWriteGpuBuffer(TtGpuBuffer* buffer, size_t offset, const void* from, size_t bytes) {
  if (buffer->mapped != NULL) {
    /* A flush writes whole atoms, whose other bytes must not be stale. */
    if (!Synchronize(buffer, tt_vk.InvalidateMappedMemoryRanges)) return false;
    memcpy((char*)buffer->mapped + offset, from, bytes);
    return Synchronize(buffer, tt_vk.FlushMappedMemoryRanges);
  }
  for (size_t done = 0, size = 0; done < bytes; done += size) {
    size = Stage(buffer, bytes - done);
    if (size == 0 || !TtWriteGpuBuffer(buffer->staging, 0, (const char*)from + done, size) ||
        !CopyOnGpu(buffer->staging, buffer, (VkBufferCopy){0, offset + done, size}))
      return false;
  }
  return true;
}

bool TtReadGpuBuffer(TtGpuBuffer* buffer, size_t offset, void* to, size_t bytes) {
  if (buffer->mapped != NULL && !(buffer->is_slow_to_read && bytes > kMaxUncachedBytes)) {
    if (!Synchronize(buffer, tt_vk.InvalidateMappedMemoryRanges)) return false;
    memcpy(to, (const char*)buffer->mapped + offset, bytes);
    return true;
  }
  for (size_t done = 0, size = 0; done < bytes; done += size) {
    size = Stage(buffer, bytes - done);
    if (size == 0 || !CopyOnGpu(buffer, buffer->staging, (VkBufferCopy){offset + done, 0, size}) ||
        !TtReadGpuBuffer(buffer->staging, 0, (char*)to + done, size))
      return false;
  }
  return true;
}

bool TtFillGpuBuffer(TtGpuBuffer* buffer, size_t offset, size_t bytes, uint32_t word) {
  if (!TtBeginCommands(buffer->gpu, false)) return false;
  tt_vk.CmdFillBuffer(buffer->gpu->commands, buffer->handle, offset, bytes, word);
  return TtSubmitCommands(buffer->gpu, NULL);
}
