#include "agent/runtime/driver/vulkan.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "proto/tables/failure.h"

TtVulkan tt_vk;

enum { kMaxGpus = 16, kMaxQueueFamilies = 16 };

static pthread_mutex_t complaint_mutex = PTHREAD_MUTEX_INITIALIZER;
static char layer_complaint[kTtMessageBytes];

static VKAPI_ATTR VkBool32 VKAPI_CALL NoteComplaint(
    VkDebugUtilsMessageSeverityFlagBitsEXT severity, VkDebugUtilsMessageTypeFlagsEXT types,
    const VkDebugUtilsMessengerCallbackDataEXT* data, void* context) {
  (void)severity, (void)types, (void)context;
  pthread_mutex_lock(&complaint_mutex);
  if (layer_complaint[0] == 0) snprintf(layer_complaint, kTtMessageBytes, "%s", data->pMessage);
  pthread_mutex_unlock(&complaint_mutex);
  return VK_FALSE;
}

static const char* ExplainResult(VkResult result) {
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
    default: return NULL;
  }
}

bool TtCheck(VkResult result, const char* action) {
  pthread_mutex_lock(&complaint_mutex);
  const bool is_valid = layer_complaint[0] == 0 ||
                        TtFail(kTtDeviceFault, "a validation layer reports: %s", layer_complaint);
  layer_complaint[0] = 0;
  pthread_mutex_unlock(&complaint_mutex);
  if (!is_valid || result == VK_SUCCESS) return is_valid;
  const char* meaning = ExplainResult(result);
  return meaning != NULL ? TtFail(kTtDeviceFault, "cannot %s: %s", action, meaning)
                         : TtFail(kTtDeviceFault, "cannot %s: VkResult %d", action, result);
}

typedef struct {
  uint32_t count;
  VkExtensionProperties* all;
} Extensions;

static bool HasExtension(Extensions extensions, const char* name) {
  for (uint32_t i = 0; extensions.all != NULL && i < extensions.count; ++i) {
    if (strcmp(extensions.all[i].extensionName, name) == 0) return true;
  }
  return false;
}

static bool CanListen(PFN_vkGetInstanceProcAddr find) {
  PFN_vkEnumerateInstanceExtensionProperties list =
      (PFN_vkEnumerateInstanceExtensionProperties)find(NULL,
                                                       "vkEnumerateInstanceExtensionProperties");
  Extensions extensions = {0};
  list(NULL, &extensions.count, NULL);
  if (TT_ALLOCATE(extensions.all, extensions.count)) list(NULL, &extensions.count, extensions.all);
  const bool can = HasExtension(extensions, VK_EXT_DEBUG_UTILS_EXTENSION_NAME);
  free(extensions.all);
  return can;
}

typedef struct {
  VkInstance handle;
  uint32_t version;
} Instance;

static bool CreateInstance(TtVulkanLoader* load, Instance* instance) {
  const PFN_vkGetInstanceProcAddr find = load();
  if (find == NULL) return false;
  /* Only a loader of version 1.1 or later can be asked for its version. */
  instance->version =
      find(NULL, "vkEnumerateInstanceVersion") != NULL ? VK_API_VERSION_1_1 : VK_API_VERSION_1_0;
  const char* debug_utils = VK_EXT_DEBUG_UTILS_EXTENSION_NAME;
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .pEngineName = "tiletune",
                                         .apiVersion = instance->version};
  const VkInstanceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                     .pApplicationInfo = &application,
                                     .enabledExtensionCount = CanListen(find),
                                     .ppEnabledExtensionNames = &debug_utils};
  VkInstance handle = VK_NULL_HANDLE;
  const PFN_vkCreateInstance create = (PFN_vkCreateInstance)find(NULL, "vkCreateInstance");
  if (!TtCheck(create(&info, NULL, &handle), "start Vulkan")) return false;
  instance->handle = handle;
#define TT_FIND(name) tt_vk.name = (PFN_vk##name)find(handle, "vk" #name);
  TT_VULKAN_FUNCTIONS(TT_FIND)
#undef TT_FIND
  if (info.enabledExtensionCount == 0 || tt_vk.CreateDebugUtilsMessengerEXT == NULL) return true;

  const VkDebugUtilsMessengerCreateInfoEXT listener = {
      .sType = VK_STRUCTURE_TYPE_DEBUG_UTILS_MESSENGER_CREATE_INFO_EXT,
      .messageSeverity = VK_DEBUG_UTILS_MESSAGE_SEVERITY_ERROR_BIT_EXT,
      .messageType = VK_DEBUG_UTILS_MESSAGE_TYPE_VALIDATION_BIT_EXT,
      .pfnUserCallback = NoteComplaint};
  VkDebugUtilsMessengerEXT messenger = VK_NULL_HANDLE;
  return TtCheck(tt_vk.CreateDebugUtilsMessengerEXT(handle, &listener, NULL, &messenger),
                 "start Vulkan");
}

static void Chain(void* feature, const char* extension, VkDeviceCreateInfo* info,
                  const char** names) {
  VkBaseOutStructure link;
  memcpy(&link, feature, sizeof link);
  if (link.sType == 0) return;
  link.pNext = (void*)info->pNext;
  memcpy(feature, &link, sizeof link);
  info->pNext = feature;
  names[info->enabledExtensionCount++] = extension;
}

void TtChainFeatures(TtGpuFeatures* features, VkDeviceCreateInfo* info,
                     const char* names[kTtMaxGpuFeatures]) {
  Chain(&features->halves, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME, info, names);
  Chain(&features->dot, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME, info, names);
  info->ppEnabledExtensionNames = names;
}

/* Under Vulkan 1.0, none of this can be asked for. */
static void ReadExtensions(TtPhysicalGpu* gpu) {
  Extensions had = {0};
  tt_vk.EnumerateDeviceExtensionProperties(gpu->handle, NULL, &had.count, NULL);
  if (TT_ALLOCATE(had.all, had.count))
    tt_vk.EnumerateDeviceExtensionProperties(gpu->handle, NULL, &had.count, had.all);
  if (HasExtension(had, VK_KHR_SHADER_FLOAT16_INT8_EXTENSION_NAME))
    gpu->features.halves.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES;
  if (HasExtension(had, VK_KHR_SHADER_INTEGER_DOT_PRODUCT_EXTENSION_NAME))
    gpu->features.dot.sType =
        VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES_KHR;
  const bool has_name = HasExtension(had, VK_KHR_DRIVER_PROPERTIES_EXTENSION_NAME);
  free(had.all);

  VkDeviceCreateInfo chain = {0};
  const char* names[kTtMaxGpuFeatures];
  TtChainFeatures(&gpu->features, &chain, names);
  VkPhysicalDeviceFeatures2 features = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                        .pNext = (void*)chain.pNext};
  if (chain.pNext != NULL) tt_vk.GetPhysicalDeviceFeatures2(gpu->handle, &features);
  gpu->driver.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_DRIVER_PROPERTIES;
  VkPhysicalDeviceSubgroupProperties subgroups = {
      .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SUBGROUP_PROPERTIES,
      .pNext = has_name ? &gpu->driver : NULL};
  VkPhysicalDeviceProperties2 properties = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PROPERTIES_2,
                                            .pNext = &subgroups};
  tt_vk.GetPhysicalDeviceProperties2(gpu->handle, &properties);
  gpu->subgroup_operations = subgroups.supportedOperations;
}

/* Returns whether it can compute. */
static bool DescribeGpu(const Instance* instance, TtPhysicalGpu* gpu) {
  VkQueueFamilyProperties families[kMaxQueueFamilies];
  uint32_t count = kMaxQueueFamilies;
  tt_vk.GetPhysicalDeviceQueueFamilyProperties(gpu->handle, &count, families);
  uint32_t family = 0;
  while (family < count && (families[family].queueFlags & VK_QUEUE_COMPUTE_BIT) == 0) ++family;
  if (family == count) return false;
  gpu->queue_family = family;
  gpu->timestamp_bits = families[family].timestampValidBits;
  tt_vk.GetPhysicalDeviceProperties(gpu->handle, &gpu->properties);
  tt_vk.GetPhysicalDeviceMemoryProperties(gpu->handle, &gpu->memory);
  if (instance->version >= VK_API_VERSION_1_1 && gpu->properties.apiVersion >= VK_API_VERSION_1_1)
    ReadExtensions(gpu);
  return true;
}

static int PlaceInOrder(const TtPhysicalGpu* gpu) {
  const VkPhysicalDeviceType type = gpu->properties.deviceType;
  return type == VK_PHYSICAL_DEVICE_TYPE_DISCRETE_GPU ? 0
         : type == VK_PHYSICAL_DEVICE_TYPE_CPU        ? 2
                                                      : 1;
}

static bool ListGpus(TtVulkanLoader* load, TtPhysicalGpus* found) {
  static Instance instance;
  if (instance.handle == VK_NULL_HANDLE && !CreateInstance(load, &instance)) return false;
  VkPhysicalDevice handles[kMaxGpus];
  uint32_t count = kMaxGpus;
  if (tt_vk.EnumeratePhysicalDevices(instance.handle, &count, handles) < 0) count = 0;
  TtPhysicalGpu* gpus = NULL;
  if (!TT_ALLOCATE(gpus, count)) return false;
  for (uint32_t i = 0; i < count; ++i) {
    TtPhysicalGpu gpu = {.handle = handles[i]};
    if (!DescribeGpu(&instance, &gpu)) continue;
    TtWord place = found->count++;
    for (; place > 0 && PlaceInOrder(&gpu) < PlaceInOrder(&gpus[place - 1]); --place)
      gpus[place] = gpus[place - 1];
    gpus[place] = gpu;
  }
  found->at = gpus;
  if (found->count > 0) return true;
  free(gpus);
  return TtFail(
      kTtDeviceFault,
      "Vulkan's drivers found no GPU; check that one suits it, and that this user may open it");
}

const TtPhysicalGpus* TtFindGpus(TtVulkanLoader* load) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  static TtPhysicalGpus found;
  pthread_mutex_lock(&mutex);
  const bool has_any = found.count > 0 || ListGpus(load, &found);
  pthread_mutex_unlock(&mutex);
  return has_any ? &found : NULL;
}

const TtPhysicalGpu* TtGpuAt(TtVulkanLoader* load, size_t index) {
  const TtPhysicalGpus* gpus = TtFindGpus(load);
  if (gpus == NULL) return NULL;
  if (index < (size_t)gpus->count) return &gpus->at[index];
  TtFail(kTtDeviceFault, "there is no GPU %zu: this machine has %td GPU%s, counted from 0", index,
         gpus->count, gpus->count == 1 ? "" : "s");
  return NULL;
}

TtGpuAbilities TtAbilitiesOf(const TtPhysicalGpu* gpu) {
  const VkPhysicalDeviceLimits* limits = &gpu->properties.limits;
  const uint32_t along_x = limits->maxComputeWorkGroupSize[0];
  const uint32_t in_all = limits->maxComputeWorkGroupInvocations;
  TtGpuAbilities abilities = {
      .name = gpu->properties.deviceName,
      .is_software = gpu->properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU,
      .threads = along_x < in_all ? along_x : in_all,
      .shared_bytes = limits->maxComputeSharedMemorySize,
      .buffers = limits->maxPerStageDescriptorStorageBuffers,
      .buffer_bytes = limits->maxStorageBufferRange,
      .alignment = limits->minStorageBufferOffsetAlignment};
  const char** next = abilities.features;
  if (gpu->features.halves.shaderFloat16) *next++ = "shaderFloat16";
  if (gpu->features.dot.shaderIntegerDotProduct) *next = "shaderIntegerDotProduct";
  return abilities;
}
