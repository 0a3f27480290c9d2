#include "agent/runtime/vulkan.h"

#include <algorithm>
#include <mutex>
#include <optional>
#include <utility>

#include "agent/runtime/gpu_features.h"
#include "common/error.h"

namespace tiletune {
namespace {

std::mutex complaint_mutex;
std::string layer_complaint;

VKAPI_ATTR VkBool32 VKAPI_CALL NoteComplaint(VkDebugUtilsMessageSeverityFlagBitsEXT /*severity*/,
                                             VkDebugUtilsMessageTypeFlagsEXT /*types*/,
                                             const VkDebugUtilsMessengerCallbackDataEXT* data,
                                             void* /*context*/) {
  const std::scoped_lock lock(complaint_mutex);
  if (layer_complaint.empty()) layer_complaint = data->pMessage;
  return VK_FALSE;
}

std::string Explain(VkResult result) {
  switch (result) {
    case VK_ERROR_DEVICE_LOST: return "the GPU was lost, to a fault or to its watchdog";
    case VK_ERROR_OUT_OF_DEVICE_MEMORY: return "the GPU is out of memory";
    case VK_ERROR_OUT_OF_HOST_MEMORY: return "the machine is out of memory";
    case VK_ERROR_INCOMPATIBLE_DRIVER:
      return "no driver was found; install the GPU's Vulkan driver, such as mesa-vulkan-drivers";
    case VK_ERROR_INITIALIZATION_FAILED:
      return "the driver did not start; check that it suits the GPU, and that this user may open "
             "it";
    case VK_ERROR_LAYER_NOT_PRESENT: return "a layer that the environment asks for is missing";
    default: return fmt::format("VkResult {}", static_cast<int>(result));
  }
}

// For the calls that give a count first, and then that many.
template <typename T>
std::vector<T> List(const auto& enumerate, auto... arguments) {
  uint32_t count = 0;
  enumerate(arguments..., &count, nullptr);
  std::vector<T> items(count);
  enumerate(arguments..., &count, items.data());
  items.resize(count);
  return items;
}

bool Has(const std::vector<VkExtensionProperties>& extensions, std::string_view name) {
  return std::ranges::any_of(extensions, [&](const auto& e) { return e.extensionName == name; });
}

uint32_t LoaderVersion() { return std::min(volkGetInstanceVersion(), VK_API_VERSION_1_1); }

// It lasts as long as the process.
VkInstance CreateInstance() {
  LoadVulkan();
  const char* const debug_utils = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  const bool can_listen = Has(
      List<VkExtensionProperties>(vkEnumerateInstanceExtensionProperties, nullptr), debug_utils);
  const VkApplicationInfo application{.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                      .pEngineName = "tiletune",
                                      .apiVersion = LoaderVersion()};
  const VkInstanceCreateInfo info{.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                  .pApplicationInfo = &application,
                                  .enabledExtensionCount = can_listen ? 1U : 0U,
                                  .ppEnabledExtensionNames = &debug_utils};
  VkInstance instance = VK_NULL_HANDLE;
  Check(vkCreateInstance(&info, nullptr, &instance), "start Vulkan");
  volkLoadInstance(instance);
  if (can_listen) {
    const VkDebugUtilsMessengerCreateInfoEXT listener{
        .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
        .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
        .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
        .pfnUserCallback = NoteComplaint};
    VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
    Check(vkCreateDebugUtilsMessengerEXT(instance, &listener, nullptr, &messenger), "start Vulkan");
  }
  return instance;
}

std::vector<std::string> ListExtensions(const PhysicalGpu& gpu) {
  std::vector<std::string> names;
  if (std::min(LoaderVersion(), gpu.properties.apiVersion) < VK_API_VERSION_1_1) return names;
  for (const VkExtensionProperties& extension :
       List<VkExtensionProperties>(vkEnumerateDeviceExtensionProperties, gpu.handle, nullptr)) {
    names.emplace_back(extension.extensionName);
  }
  return names;
}

void ReadDriverName(PhysicalGpu& gpu) {
  if (std::ranges::count(gpu.extensions, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME) == 0) return;
  VkPhysicalDeviceDriverProperties driver{.sType =
                                              VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES};
  VkPhysicalDeviceProperties2 all{.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                  .pNext = &driver};
  vkGetPhysicalDeviceProperties2(gpu.handle, &all);
  gpu.driver_name = driver.driverName;
  gpu.driver_info = driver.driverInfo;
}

std::optional<PhysicalGpu> Describe(VkPhysicalDevice handle) {
  const auto families =
      List<VkQueueFamilyProperties>(vkGetPhysicalDeviceQueueFamilyProperties, handle);
  const auto family = std::ranges::find_if(
      families, [](const auto& f) { return (f.queueFlags & VK_QUEUE_COMPUTE_BIT) != 0; });
  if (family == families.end()) return std::nullopt;
  PhysicalGpu gpu{.handle = handle,
                  .queue_family = static_cast<uint32_t>(family - families.begin()),
                  .timestamp_bits = family->timestampValidBits};
  vkGetPhysicalDeviceProperties(handle, &gpu.properties);
  vkGetPhysicalDeviceMemoryProperties(handle, &gpu.memory);
  gpu.extensions = ListExtensions(gpu);
  gpu.features = GpuFeatures(handle, gpu.extensions).Names();
  ReadDriverName(gpu);
  return gpu;
}

std::vector<PhysicalGpu> ListGpus() {
  static const VkInstance instance = CreateInstance();
  std::vector<PhysicalGpu> gpus;
  for (VkPhysicalDevice handle : List<VkPhysicalDevice>(vkEnumeratePhysicalDevices, instance)) {
    if (std::optional<PhysicalGpu> gpu = Describe(handle)) gpus.push_back(std::move(*gpu));
  }
  if (gpus.empty()) {
    throw JobError(
        "Vulkan's drivers found no GPU; check that one suits it, and that this user may open it");
  }
  std::ranges::stable_sort(gpus, {}, [](const PhysicalGpu& gpu) {
    const VkPhysicalDeviceType type = gpu.properties.deviceType;
    return std::pair(type == VK_PHYSICAL_DEVICE_TYPE_CPU,
                     type != VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU);
  });
  return gpus;
}

}  // namespace

void Check(VkResult result, std::string_view action) {
  if (const std::scoped_lock lock(complaint_mutex); !layer_complaint.empty()) {
    throw JobError("a validation layer reports: {}", std::exchange(layer_complaint, ""));
  }
  if (result != VK_SUCCESS) throw JobError("cannot {}: {}", action, Explain(result));
}

const std::vector<PhysicalGpu>& FindGpus() {
  static const std::vector<PhysicalGpu> gpus = ListGpus();
  return gpus;
}

}  // namespace tiletune
