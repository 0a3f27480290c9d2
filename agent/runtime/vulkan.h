// Vulkan, which is loaded when it is first asked for, so that nothing links to it.
#pragma once

#include <volk.h>

#include <string>
#include <string_view>
#include <vector>

namespace tiletune {

// Throws JobError, with the reason, if there is no Vulkan to load.
void LoadVulkan();

// Throws JobError unless the call succeeded and no validation layer has reported an error.
void Check(VkResult result, std::string_view action);

// A GPU that can compute, as its driver describes it.
struct PhysicalGpu {
  VkPhysicalDevice handle = VK_NULL_HANDLE;
  VkPhysicalDeviceProperties properties{};
  VkPhysicalDeviceMemoryProperties memory{};
  uint32_t queue_family = 0;
  uint32_t timestamp_bits = 0;
  // Empty where the driver does not say.
  std::string driver_name;
  std::string driver_info;
  // Empty under Vulkan 1.0, where their features cannot be asked for.
  std::vector<std::string> extensions;
  // As GpuFeatures names them.
  std::vector<std::string> features;
};

// Discrete GPUs first, and software last. Throws JobError, with the reason, if there is none.
const std::vector<PhysicalGpu>& FindGpus();

}  // namespace tiletune
