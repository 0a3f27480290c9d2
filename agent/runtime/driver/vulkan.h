/* Vulkan, which is loaded when it is first asked for, so that nothing links to it. */
#ifndef TILETUNE_VULKAN_H
#define TILETUNE_VULKAN_H

#define VK_NO_PROTOTYPES
#include <vulkan/vulkan_core.h>

#include "proto/tables/ranking.h"

TT_BEGIN_C

// clang-format off
#define TT_VULKAN_FUNCTIONS(F)                                                                    \
  F(AllocateCommandBuffers) F(AllocateDescriptorSets) F(AllocateMemory) F(BeginCommandBuffer)     \
  F(BindBufferMemory) F(CmdBindDescriptorSets) F(CmdBindPipeline) F(CmdCopyBuffer) F(CmdDispatch) \
  F(CmdFillBuffer) F(CmdPipelineBarrier) F(CmdPushConstants) F(CmdResetQueryPool) F(CmdSetEvent)  \
  F(CmdWriteTimestamp) F(CreateBuffer) F(CreateCommandPool) F(CreateComputePipelines)             \
  F(CreateDebugUtilsMessengerEXT) F(CreateDescriptorPool) F(CreateDescriptorSetLayout)            \
  F(CreateDevice) F(CreateEvent) F(CreateFence) F(CreatePipelineCache) F(CreatePipelineLayout)    \
  F(CreateQueryPool) F(CreateShaderModule) F(DestroyBuffer) F(DestroyCommandPool)                 \
  F(DestroyDescriptorPool) F(DestroyDescriptorSetLayout) F(DestroyDevice) F(DestroyEvent)         \
  F(DestroyFence) F(DestroyPipeline) F(DestroyPipelineCache) F(DestroyPipelineLayout)             \
  F(DestroyQueryPool) F(DestroyShaderModule) F(EndCommandBuffer)                                  \
  F(EnumerateDeviceExtensionProperties) F(EnumeratePhysicalDevices) F(FlushMappedMemoryRanges)    \
  F(FreeMemory) F(GetBufferMemoryRequirements) F(GetDeviceQueue) F(GetEventStatus)                \
  F(GetPhysicalDeviceFeatures2) F(GetPhysicalDeviceMemoryProperties)                              \
  F(GetPhysicalDeviceProperties) F(GetPhysicalDeviceProperties2)                                  \
  F(GetPhysicalDeviceQueueFamilyProperties) F(GetPipelineCacheData) F(GetQueryPoolResults)        \
  F(InvalidateMappedMemoryRanges) F(MapMemory) F(QueueSubmit) F(ResetCommandPool) F(ResetEvent)   \
  F(ResetFences) F(UpdateDescriptorSets) F(WaitForFences)
// clang-format on

/* They are there once TtFindGpus has found any. */
typedef struct {
#define TT_DECLARE(name) PFN_vk##name name;
  TT_VULKAN_FUNCTIONS(TT_DECLARE)
#undef TT_DECLARE
} TtVulkan;
extern TtVulkan tt_vk;

/* Fails unless the call succeeded and no validation layer has reported an error. */
bool TtCheck(VkResult result, const char* action);

/* The optional features that shaders may need. Each is 0 if its extension is lacking. */
typedef struct {
  VkPhysicalDeviceShaderFloat16Int8Features halves;
  VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR dot;
} TtGpuFeatures;

/* Links those that are had, for asking after them or for turning them on. Adds their extensions
 * to `info`, whose list is `names`. */
void TtChainFeatures(TtGpuFeatures* features, VkDeviceCreateInfo* info,
                     const char* names[kTtMaxGpuFeatures]);

/* A GPU that can compute, as its driver describes it. */
typedef struct {
  VkPhysicalDevice handle;
  VkPhysicalDeviceProperties properties;
  VkPhysicalDeviceMemoryProperties memory;
  /* Its texts are empty where the driver does not say. */
  VkPhysicalDeviceDriverProperties driver;
  TtGpuFeatures features;
  uint32_t queue_family;
  uint32_t timestamp_bits;
  VkSubgroupFeatureFlags subgroup_operations;
} TtPhysicalGpu;

TtGpuAbilities TtAbilitiesOf(const TtPhysicalGpu* gpu);

/* Opens the system's Vulkan library, or fails. It stands apart, as a static program must not
 * link to what it calls. */
typedef PFN_vkGetInstanceProcAddr TtVulkanLoader(void);
TtVulkanLoader TtLoadVulkan;

typedef TT_LIST(TtPhysicalGpu) TtPhysicalGpus;

/* Discrete GPUs first, and software last. They last as long as the process. Fails if there is
 * none. */
const TtPhysicalGpus* TtFindGpus(TtVulkanLoader* load);
const TtPhysicalGpu* TtGpuAt(TtVulkanLoader* load, size_t index);

TT_END_C
#endif
