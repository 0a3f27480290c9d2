#include "agent/runtime/driver/gpu.h"

#include <stdlib.h>

#include "agent/runtime/driver/runner.h"
#include "proto/tables/failure.h"

typedef struct {
  VkPipelineStageFlags stages;
  VkAccessFlags accesses;
} Scope;

enum {
  kShaderAccesses = VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT,
  kGpuAccesses = kShaderAccesses | VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT
};
static const Scope kShaders = {VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT, kShaderAccesses};
static const Scope kShadersAndCopies = {
    VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT | VK_PIPELINE_STAGE_TRANSFER_BIT, kGpuAccesses};
static const Scope kAllCommands = {VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, kGpuAccesses};
static const Scope kHost = {VK_PIPELINE_STAGE_HOST_BIT,
                            VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT};

static void RecordBarrier(TtGpu* gpu, Scope before, Scope after) {
  const VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                   .srcAccessMask = before.accesses,
                                   .dstAccessMask = after.accesses};
  tt_vk.CmdPipelineBarrier(gpu->commands, before.stages, after.stages, 0, 1, &barrier, 0, NULL, 0,
                           NULL);
}

void TtRecordComputeBarrier(TtGpu* gpu) { RecordBarrier(gpu, kShaders, kShaders); }

static bool CreateDevice(TtGpu* gpu) {
  const float priority = 0.5F;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueFamilyIndex = gpu->physical->queue_family,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                             .queueCreateInfoCount = 1,
                             .pQueueCreateInfos = &queue};
  TtGpuFeatures features = gpu->physical->features;
  const char* extensions[kTtMaxGpuFeatures];
  TtChainFeatures(&features, &info, extensions);
  VkDevice device = VK_NULL_HANDLE;
  if (!TtCheck(tt_vk.CreateDevice(gpu->physical->handle, &info, NULL, &device), "open the GPU"))
    return false;
  gpu->device = device;
  tt_vk.GetDeviceQueue(device, queue.queueFamilyIndex, 0, &gpu->queue);
  return true;
}

static bool CreateCommands(TtGpu* gpu) {
  const VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                        .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                        .queueFamilyIndex = gpu->physical->queue_family};
  if (!TtCheck(tt_vk.CreateCommandPool(gpu->device, &pool, NULL, &gpu->pool),
               "make a command pool"))
    return false;
  const VkCommandBufferAllocateInfo one = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                           .commandPool = gpu->pool,
                                           .commandBufferCount = 1};
  return TtCheck(tt_vk.AllocateCommandBuffers(gpu->device, &one, &gpu->commands),
                 "make a command buffer");
}

static bool CreateSignals(TtGpu* gpu) {
  const VkFenceCreateInfo fence = {.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO};
  const VkEventCreateInfo event = {.sType = VK_STRUCTURE_TYPE_EVENT_CREATE_INFO};
  const VkQueryPoolCreateInfo queries = {.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                         .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                         .queryCount = 2};
  return TtCheck(tt_vk.CreateFence(gpu->device, &fence, NULL, &gpu->fence), "make a fence") &&
         TtCheck(tt_vk.CreateEvent(gpu->device, &event, NULL, &gpu->finished), "make an event") &&
         (gpu->physical->timestamp_bits == 0 ||
          TtCheck(tt_vk.CreateQueryPool(gpu->device, &queries, NULL, &gpu->timestamps),
                  "make a query pool"));
}

TtGpu* TtOpenGpu(const TtPhysicalGpu* physical) {
  TtGpu* gpu = NULL;
  if (physical == NULL || !TT_ALLOCATE(gpu, 1)) return NULL;
  gpu->physical = physical;
  if (CreateDevice(gpu) && CreateCommands(gpu) && CreateSignals(gpu)) return gpu;
  TtCloseGpu(gpu);
  return NULL;
}

void TtCloseGpu(TtGpu* gpu) {
  if (gpu != NULL && gpu->device != VK_NULL_HANDLE) {
    tt_vk.DestroyQueryPool(gpu->device, gpu->timestamps, NULL);
    tt_vk.DestroyEvent(gpu->device, gpu->finished, NULL);
    tt_vk.DestroyFence(gpu->device, gpu->fence, NULL);
    tt_vk.DestroyCommandPool(gpu->device, gpu->pool, NULL);
    tt_vk.DestroyDevice(gpu->device, NULL);
  }
  free(gpu);
}

static void Stamp(TtGpu* gpu, uint32_t query) {
  if (gpu->is_stamping)
    tt_vk.CmdWriteTimestamp(gpu->commands, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, gpu->timestamps,
                            query);
}

bool TtBeginCommands(TtGpu* gpu, bool with_timestamps) {
  if (with_timestamps && gpu->physical->timestamp_bits == 0)
    return TtFail(kTtDeviceFault, "the GPU has no timestamps");
  const VkCommandBufferBeginInfo begin = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                          .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  if (!TtCheck(tt_vk.ResetCommandPool(gpu->device, gpu->pool, 0), "record commands") ||
      !TtCheck(tt_vk.BeginCommandBuffer(gpu->commands, &begin), "record commands"))
    return false;
  gpu->is_stamping = with_timestamps;
  if (with_timestamps) tt_vk.CmdResetQueryPool(gpu->commands, gpu->timestamps, 0, 2);
  Stamp(gpu, 0);
  /* A fence orders earlier work, but makes its writes visible to nothing. And only a barrier keeps
   * the work from starting before the first timestamp is written. */
  RecordBarrier(gpu, kAllCommands, kShadersAndCopies);
  return true;
}

static bool ReadTimestamps(const TtGpu* gpu, double* seconds) {
  uint64_t ticks[2] = {0};
  const VkResult result =
      tt_vk.GetQueryPoolResults(gpu->device, gpu->timestamps, 0, 2, sizeof ticks, ticks,
                                sizeof ticks[0], VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT);
  /* A narrow counter may have wrapped round. ARMv7 converts only 32 bits at a time. */
  const uint64_t elapsed =
      (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - gpu->physical->timestamp_bits));
  *seconds = ((uint32_t)(elapsed >> 32) * 0x1p32 + (uint32_t)elapsed) *
             gpu->physical->properties.limits.timestampPeriod * 1e-9;
  return TtCheck(result, "read the timestamps");
}

bool TtSubmitCommands(TtGpu* gpu, TtSubmissionTime* time) {
  Stamp(gpu, 1);
  RecordBarrier(gpu, kShadersAndCopies, kHost);
  tt_vk.CmdSetEvent(gpu->commands, gpu->finished, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT);
  if (!TtCheck(tt_vk.EndCommandBuffer(gpu->commands), "record commands") ||
      !TtCheck(tt_vk.ResetFences(gpu->device, 1, &gpu->fence), "reset a fence") ||
      !TtCheck(tt_vk.ResetEvent(gpu->device, gpu->finished), "reset an event"))
    return false;

  const VkSubmitInfo submission = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                   .commandBufferCount = 1,
                                   .pCommandBuffers = &gpu->commands};
  const double start = TtSeconds();
  VkResult result = tt_vk.QueueSubmit(gpu->queue, 1, &submission, gpu->fence);
  if (result == VK_SUCCESS)
    result = tt_vk.WaitForFences(gpu->device, 1, &gpu->fence, VK_TRUE, UINT64_MAX);
  if (time != NULL) *time = (TtSubmissionTime){.fence_seconds = TtSeconds() - start};
  if (result == VK_SUCCESS && tt_vk.GetEventStatus(gpu->device, gpu->finished) != VK_EVENT_SET)
    result = VK_ERROR_DEVICE_LOST;
  return TtCheck(result, "run work on the GPU") &&
         (time == NULL || !gpu->is_stamping || ReadTimestamps(gpu, &time->timestamp_seconds));
}
