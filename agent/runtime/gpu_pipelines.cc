#include "agent/runtime/gpu_pipelines.h"

#include <algorithm>

#include "common/tensor.h"

namespace tiletune {
namespace {

constexpr uint32_t kSpirvMagic = 0x07230203;

Owned<VkShaderModule> LoadShader(const Gpu& gpu, const fb::KernelT& kernel) {
  const std::vector<uint32_t> words = FromBytes<uint32_t>(BytesOf(kernel.image));
  if (kernel.image.size() % sizeof(uint32_t) != 0 || words[0] != kSpirvMagic) {
    throw InputError("malformed program: a kernel is not SPIR-V");
  }
  return gpu.Make(vkCreateShaderModule, vkDestroyShaderModule,
                  VkShaderModuleCreateInfo{.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                           .codeSize = kernel.image.size(),
                                           .pCode = words.data()},
                  "load a shader");
}

GpuPipeline Compile(const Gpu& gpu, const fb::KernelT& kernel, uint32_t buffers) {
  std::vector<VkDescriptorSetLayoutBinding> bindings;
  for (uint32_t i = 0; i < buffers; ++i) {
    bindings.push_back({i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1, VK_SHADER_STAGE_COMPUTE_BIT});
  }
  GpuPipeline made{.buffers = buffers};
  made.set_layout = gpu.Make(
      vkCreateDescriptorSetLayout, vkDestroyDescriptorSetLayout,
      VkDescriptorSetLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
                                      .bindingCount = buffers,
                                      .pBindings = bindings.data()},
      "lay out a shader's buffers");
  const VkPushConstantRange constants{VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(PushConstants)};
  made.layout =
      gpu.Make(vkCreatePipelineLayout, vkDestroyPipelineLayout,
               VkPipelineLayoutCreateInfo{.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                          .setLayoutCount = 1,
                                          .pSetLayouts = &made.set_layout.get(),
                                          .pushConstantRangeCount = 1,
                                          .pPushConstantRanges = &constants},
               "lay out a pipeline");

  const Owned<VkShaderModule> shader = LoadShader(gpu, kernel);
  const VkComputePipelineCreateInfo info{
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader.get(),
                .pName = "main"},
      .layout = made.layout.get()};
  VkPipeline pipeline = VK_NULL_HANDLE;
  const VkResult result =
      vkCreateComputePipelines(gpu.device(), VK_NULL_HANDLE, 1, &info, nullptr, &pipeline);
  made.pipeline = {gpu.device(), pipeline, vkDestroyPipeline};
  // Some drivers call it a lack of memory when a shader needs too many registers.
  if (result != VK_SUCCESS && result != VK_ERROR_DEVICE_LOST) {
    throw ShaderRefused(
        "the GPU's driver would not compile '{}' (VkResult {}); use a smaller tile, or another "
        "driver",
        kernel.name, static_cast<int>(result));
  }
  Check(result, "compile a shader");
  return made;
}

}  // namespace

GpuAbilities AbilitiesOf(const PhysicalGpu& gpu) {
  const VkPhysicalDeviceLimits& limits = gpu.properties.limits;
  return {
      .name = gpu.properties.deviceName,
      .is_software = gpu.properties.deviceType == VK_PHYSICAL_DEVICE_TYPE_CPU,
      .features = gpu.features,
      .threads = std::min(limits.maxComputeWorkGroupInvocations, limits.maxComputeWorkGroupSize[0]),
      .shared_bytes = limits.maxComputeSharedMemorySize,
      .buffers = limits.maxPerStageDescriptorStorageBuffers,
      .buffer_bytes = limits.maxStorageBufferRange,
      .alignment = limits.minStorageBufferOffsetAlignment};
}

// A package may have been made for another GPU, and beyond a limit anything can happen.
GpuPipelines CompilePipelines(const Gpu& gpu, const Program& program) {
  Validate(program);
  if (program.arch != kGpuArch && !IsMixed(program))
    throw JobError("the program is for {}, not a GPU; make it with --device vulkan", program.arch);
  if (const std::optional<std::string> lack = FindLack(program, AbilitiesOf(gpu.physical())))
    throw JobError("the program {}; tune it for this GPU", *lack);
  GpuPipelines pipelines(program.kernels.size());
  for (const fb::StepT& step : program.steps) {
    if (EngineOf(program, step) != fb::Engine::Gpu) continue;
    GpuPipeline& made = pipelines[step.kernel];
    if (made.pipeline.get() == VK_NULL_HANDLE)
      made = Compile(gpu, program.kernels[step.kernel], step.bindings.size());
    if (made.buffers != step.bindings.size())
      throw InputError("malformed program: a shader's steps differ in their bindings");
  }
  return pipelines;
}

}  // namespace tiletune
