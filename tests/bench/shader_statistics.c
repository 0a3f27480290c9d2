/* Has the first GPU's driver compile each SPIR-V file that is named, and prints what it says of it.
 * It starts with the GPU's facts. All goes to the standard error, where some drivers write too. */
#include <stdio.h>
#include <stdlib.h>
#include <vulkan/vulkan.h>

enum { kBuffers = 16, kMaxWords = 1 << 20, kMaxListed = 256 };

static VkPhysicalDeviceShaderIntegerDotProductFeatures dot = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_INTEGER_DOT_PRODUCT_FEATURES};
static VkPhysicalDeviceShaderFloat16Int8Features halves = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_SHADER_FLOAT16_INT8_FEATURES, .pNext = &dot};
static VkPhysicalDevicePipelineExecutablePropertiesFeaturesKHR statistics = {
    .sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_PIPELINE_EXECUTABLE_PROPERTIES_FEATURES_KHR,
    .pNext = &halves};

static void Expect(VkResult result, const char* action) {
  if (result >= 0) return;
  fprintf(stderr, "cannot %s: VkResult %d\n", action, result);
  exit(1);
}

static void PrintFacts(VkPhysicalDevice gpu) {
  VkPhysicalDeviceProperties all;
  vkGetPhysicalDeviceProperties(gpu, &all);
  const VkPhysicalDeviceLimits* most = &all.limits;
  fprintf(stderr,
          "facts {\"deviceName\": \"%s\", \"vendorID\": %u, \"deviceType\": %d, "
          "\"maxComputeWorkGroupInvocations\": %u, \"maxComputeWorkGroupSize\": %u, "
          "\"maxComputeSharedMemorySize\": %u, \"maxStorageBufferRange\": %u, "
          "\"maxPerStageDescriptorStorageBuffers\": %d, \"shaderFloat16\": %s, "
          "\"shaderIntegerDotProduct\": %s}\n",
          all.deviceName, all.vendorID, all.deviceType, most->maxComputeWorkGroupInvocations,
          most->maxComputeWorkGroupSize[0], most->maxComputeSharedMemorySize,
          most->maxStorageBufferRange, kBuffers, halves.shaderFloat16 ? "true" : "false",
          dot.shaderIntegerDotProduct ? "true" : "false");
}

static VkDevice OpenGpu(void) {
  const VkApplicationInfo application = {.sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
                                         .apiVersion = VK_API_VERSION_1_3};
  const VkInstanceCreateInfo wanted = {.sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
                                       .pApplicationInfo = &application};
  VkInstance instance;
  Expect(vkCreateInstance(&wanted, NULL, &instance), "start Vulkan");
  VkPhysicalDevice gpu;
  uint32_t count = 1;
  Expect(vkEnumeratePhysicalDevices(instance, &count, &gpu), "find a GPU");
  VkPhysicalDeviceFeatures2 features = {.sType = VK_STRUCTURE_TYPE_PHYSICAL_DEVICE_FEATURES_2,
                                        .pNext = &statistics};
  vkGetPhysicalDeviceFeatures2(gpu, &features);
  PrintFacts(gpu);

  const float priority = 1;
  const VkDeviceQueueCreateInfo queue = {.sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
                                         .queueCount = 1,
                                         .pQueuePriorities = &priority};
  const char* extension = VK_KHR_PIPELINE_EXECUTABLE_PROPERTIES_EXTENSION_NAME;
  const VkDeviceCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
                                   .pNext = &statistics,
                                   .queueCreateInfoCount = 1,
                                   .pQueueCreateInfos = &queue,
                                   .enabledExtensionCount = statistics.pipelineExecutableInfo,
                                   .ppEnabledExtensionNames = &extension};
  VkDevice device;
  Expect(vkCreateDevice(gpu, &info, NULL, &device), "open the GPU");
  return device;
}

static VkPipelineLayout LayOut(VkDevice device) {
  VkDescriptorSetLayoutBinding bindings[kBuffers];
  for (uint32_t i = 0; i < kBuffers; ++i) {
    bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                 VK_SHADER_STAGE_COMPUTE_BIT, NULL};
  }
  const VkDescriptorSetLayoutCreateInfo buffers = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = kBuffers,
      .pBindings = bindings};
  VkDescriptorSetLayout set;
  Expect(vkCreateDescriptorSetLayout(device, &buffers, NULL, &set), "lay out the buffers");
  const VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, 128};
  const VkPipelineLayoutCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                           .setLayoutCount = 1,
                                           .pSetLayouts = &set,
                                           .pushConstantRangeCount = 1,
                                           .pPushConstantRanges = &constants};
  VkPipelineLayout layout;
  Expect(vkCreatePipelineLayout(device, &info, NULL, &layout), "lay out a pipeline");
  return layout;
}

static void PrintStatistics(VkDevice device, VkPipeline pipeline) {
  const VkPipelineExecutableInfoKHR which = {
      .sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_INFO_KHR, .pipeline = pipeline};
  static VkPipelineExecutableStatisticKHR all[kMaxListed];
  uint32_t count = kMaxListed;
  for (uint32_t i = 0; i < count; ++i)
    all[i].sType = VK_STRUCTURE_TYPE_PIPELINE_EXECUTABLE_STATISTIC_KHR;
  const PFN_vkGetPipelineExecutableStatisticsKHR ask =
      (PFN_vkGetPipelineExecutableStatisticsKHR)vkGetDeviceProcAddr(
          device, "vkGetPipelineExecutableStatisticsKHR");
  Expect(ask(device, &which, &count, all), "read the statistics");
  for (uint32_t i = 0; i < count; ++i)
    fprintf(stderr, "%s = %llu\n", all[i].name, (unsigned long long)all[i].value.u64);
}

static void Compile(VkDevice device, VkPipelineLayout layout, const char* path) {
  static uint32_t words[kMaxWords];
  FILE* file = fopen(path, "rb");
  Expect(file != NULL ? VK_SUCCESS : VK_ERROR_UNKNOWN, "open a shader");
  const VkShaderModuleCreateInfo code = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                         .codeSize = fread(words, 1, sizeof words, file),
                                         .pCode = words};
  fclose(file);
  VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .flags =
          statistics.pipelineExecutableInfo ? VK_PIPELINE_CREATE_CAPTURE_STATISTICS_BIT_KHR : 0,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .pName = "main"},
      .layout = layout};
  Expect(vkCreateShaderModule(device, &code, NULL, &info.stage.module), "load a shader");
  fprintf(stderr, "shader %s\n", path);
  VkPipeline pipeline;
  Expect(vkCreateComputePipelines(device, VK_NULL_HANDLE, 1, &info, NULL, &pipeline), "compile");
  if (statistics.pipelineExecutableInfo) PrintStatistics(device, pipeline);
}

int main(int count, char** paths) {
  VkDevice device = OpenGpu();
  VkPipelineLayout layout = LayOut(device);
  for (int i = 1; i < count; ++i) Compile(device, layout, paths[i]);
  return 0;
}
