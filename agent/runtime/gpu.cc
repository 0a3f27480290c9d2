#include "agent/runtime/gpu.h"

#include <array>

#include "agent/runtime/gpu_features.h"
#include "common/clock.h"
#include "common/error.h"
#include "common/text.h"

namespace tiletune {
namespace {

struct Scope {
  VkPipelineStageFlags stages;
  VkAccessFlags accesses;
};

constexpr Scope kShaders{VK_PIPELINE_STAGE_COMPUTE_SHADER_BIT,
                         VK_ACCESS_SHADER_READ_BIT | VK_ACCESS_SHADER_WRITE_BIT};
constexpr Scope kShadersAndCopies{
    kShaders.stages | VK_PIPELINE_STAGE_TRANSFER_BIT,
    kShaders.accesses | VK_ACCESS_TRANSFER_READ_BIT | VK_ACCESS_TRANSFER_WRITE_BIT};
constexpr Scope kHost{VK_PIPELINE_STAGE_HOST_BIT,
                      VK_ACCESS_HOST_READ_BIT | VK_ACCESS_HOST_WRITE_BIT};

void RecordBarrier(VkCommandBuffer commands, Scope before, Scope after) {
  const VkMemoryBarrier barrier{.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                                .srcAccessMask = before.accesses,
                                .dstAccessMask = after.accesses};
  vkCmdPipelineBarrier(commands, before.stages, after.stages, 0, 1, &barrier, 0, nullptr, 0,
                       nullptr);
}

VkDevice CreateDevice(const PhysicalGpu& gpu) {
  const float priority = 0.5;
  const VkDeviceQueueCreateInfo queue{.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                      .queueFamilyIndex = gpu.queue_family,
                                      .queueCount = 1,
                                      .pQueuePriorities = &priority};
  VkDeviceCreateInfo info{.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                          .queueCreateInfoCount = 1,
                          .pQueueCreateInfos = &queue};
  const GpuFeatures features(gpu.handle, gpu.extensions);
  features.Enable(info);
  VkDevice device = VK_NULL_HANDLE;
  Check(vkCreateDevice(gpu.handle, &info, nullptr, &device), "open the GPU");
  return device;
}

}  // namespace

const PhysicalGpu& GpuAt(size_t index) {
  const std::vector<PhysicalGpu>& gpus = FindGpus();
  if (index < gpus.size()) return gpus[index];
  throw JobError("there is no GPU {}: this machine has {}, counted from 0", index,
                 Count(std::ssize(gpus), "GPU"));
}

Gpu::Gpu(size_t index) : physical_(GpuAt(index)), device_(CreateDevice(physical_)) {
  vkGetDeviceQueue(device(), physical_.queue_family, 0, &queue_);
  pool_ = Make(vkCreateCommandPool, vkDestroyCommandPool,
               VkCommandPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                       .flags = VK_COMMAND_POOL_CREATE_TRANSIENT_BIT,
                                       .queueFamilyIndex = physical_.queue_family},
               "make a command pool");
  const VkCommandBufferAllocateInfo one{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                        .commandPool = pool_.get(),
                                        .commandBufferCount = 1};
  Check(vkAllocateCommandBuffers(device(), &one, &commands_), "make a command buffer");
  fence_ = Make(vkCreateFence, vkDestroyFence,
                VkFenceCreateInfo{.sType = VK_STRUCTURE_TYPE_FENCE_CREATE_INFO}, "make a fence");
  finished_ =
      Make(vkCreateEvent, vkDestroyEvent,
           VkEventCreateInfo{.sType = VK_STRUCTURE_TYPE_EVENT_CREATE_INFO}, "make an event");
  if (physical_.timestamp_bits == 0) return;
  timestamps_ = Make(vkCreateQueryPool, vkDestroyQueryPool,
                     VkQueryPoolCreateInfo{.sType = VK_STRUCTURE_TYPE_QUERY_POOL_CREATE_INFO,
                                           .queryType = VK_QUERY_TYPE_TIMESTAMP,
                                           .queryCount = 2},
                     "make a query pool");
}

SubmissionTime Gpu::Submit(const std::function<void(VkCommandBuffer)>& record,
                           bool with_timestamps) {
  if (with_timestamps && physical_.timestamp_bits == 0) throw JobError("the GPU has no timestamps");
  const auto stamp = [&](uint32_t query) {
    if (!with_timestamps) return;
    vkCmdWriteTimestamp(commands_, VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT, timestamps_.get(), query);
  };
  Check(vkResetCommandPool(device(), pool_.get(), 0), "record commands");
  const VkCommandBufferBeginInfo begin{.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO,
                                       .flags = VK_COMMAND_BUFFER_USAGE_ONE_TIME_SUBMIT_BIT};
  Check(vkBeginCommandBuffer(commands_, &begin), "record commands");
  if (with_timestamps) vkCmdResetQueryPool(commands_, timestamps_.get(), 0, 2);
  stamp(0);
  // A fence orders earlier work, but makes its writes visible to nothing. And only a barrier keeps
  // the work from starting before the first timestamp is written.
  RecordBarrier(commands_, {VK_PIPELINE_STAGE_ALL_COMMANDS_BIT, kShadersAndCopies.accesses},
                kShadersAndCopies);
  record(commands_);
  stamp(1);
  RecordBarrier(commands_, kShadersAndCopies, kHost);
  vkCmdSetEvent(commands_, finished_.get(), VK_PIPELINE_STAGE_BOTTOM_OF_PIPE_BIT);
  Check(vkEndCommandBuffer(commands_), "record commands");

  Check(vkResetFences(device(), 1, &fence_.get()), "reset a fence");
  Check(vkResetEvent(device(), finished_.get()), "reset an event");
  const VkSubmitInfo submission{.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                                .commandBufferCount = 1,
                                .pCommandBuffers = &commands_};
  const Stopwatch stopwatch;
  VkResult result = vkQueueSubmit(queue_, 1, &submission, fence_.get());
  if (result == VK_SUCCESS)
    result = vkWaitForFences(device(), 1, &fence_.get(), VK_TRUE, UINT64_MAX);
  const double seconds = stopwatch.Seconds();
  if (result == VK_SUCCESS && vkGetEventStatus(device(), finished_.get()) != VK_EVENT_SET) {
    result = VK_ERROR_DEVICE_LOST;
  }
  Check(result, "run work on the GPU");
  return {seconds, with_timestamps ? ReadTimestamps() : 0};
}

double Gpu::ReadTimestamps() const {
  std::array<uint64_t, 2> ticks{};
  Check(vkGetQueryPoolResults(device(), timestamps_.get(), 0, 2, sizeof ticks, ticks.data(),
                              sizeof ticks[0], VK_QUERY_RESULT_64_BIT | VK_QUERY_RESULT_WAIT_BIT),
        "read the timestamps");
  // A narrow counter may have wrapped round.
  const uint64_t elapsed = (ticks[1] - ticks[0]) & (UINT64_MAX >> (64 - physical_.timestamp_bits));
  return static_cast<double>(elapsed) * limits().timestampPeriod * 1e-9;
}

void RecordComputeBarrier(VkCommandBuffer commands) { RecordBarrier(commands, kShaders, kShaders); }

}  // namespace tiletune
