#include "agent/runtime/gpu_features.h"

#include <algorithm>
#include <utility>

namespace tiletune {

GpuFeatures::GpuFeatures(VkPhysicalDevice gpu, const std::vector<std::string>& extensions) {
  const auto link = [&](auto& feature, const char* extension) {
    if (std::ranges::count(extensions, extension) == 0) return;
    extensions_.push_back(extension);
    feature.pNext = std::exchange(chain_, &feature);
  };
  link(halves_, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME);
  link(dot_, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME);
  if (chain_ == nullptr) return;
  VkPhysicalDeviceFeatures2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                .pNext = chain_};
  vkGetPhysicalDeviceFeatures2(gpu, &all);
}

std::vector<std::string> GpuFeatures::Names() const {
  std::vector<std::string> names;
  if (halves_.shaderFloat16 == VK_TRUE) names.emplace_back("shaderFloat16");
  if (dot_.shaderIntegerDotProduct == VK_TRUE) names.emplace_back("shaderIntegerDotProduct");
  return names;
}

void GpuFeatures::Enable(VkDeviceCreateInfo& info) const {
  info.pNext = chain_;
  info.enabledExtensionCount = static_cast<uint32_t>(extensions_.size());
  info.ppEnabledExtensionNames = extensions_.data();
}

}  // namespace tiletune
