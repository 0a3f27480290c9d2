// The optional features that shaders may need.
#pragma once

#include <string>
#include <vector>

#include "agent/runtime/vulkan.h"

namespace tiletune {

// As a chain for vkGetPhysicalDeviceFeatures2, and then for vkCreateDevice.
class GpuFeatures {
 public:
  // Asks the GPU about those whose extensions are among these.
  GpuFeatures(VkPhysicalDevice gpu, const std::vector<std::string>& extensions);
  GpuFeatures(const GpuFeatures&) = delete;
  GpuFeatures& operator=(const GpuFeatures&) = delete;

  // Of those that it has, as Vulkan spells them.
  std::vector<std::string> Names() const;

  // Turns them all on. The info then refers to this object.
  void Enable(VkDeviceCreateInfo& info) const;

 private:
  VkPhysicalDeviceShaderFloat16Int8Features halves_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES};
  VkPhysicalDeviceShaderIntegerDotProductFeaturesKHR dot_{
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR};
  void* chain_ = nullptr;
  std::vector<const char*> extensions_;
};

}  // namespace tiletune
