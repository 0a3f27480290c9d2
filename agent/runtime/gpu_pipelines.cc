#include "agent/runtime/gpu_pipelines.h"

#include <algorithm>

#include "common/tensor.h"

namespace tiletune {
namespace {

constexpr uint32_t kSpirvMagic = 0x07230203;

// A package may have been exported for another GPU, and beyond a limit anything can happen.
void CheckLimits(const Gpu& gpu, const Program& program, const fb::StepT& step) {
  const VkPhysicalDeviceLimits& limits = gpu.limits();
  const auto need = [&](uint64_t needed, uint64_t most, std::string_view limit) {
    if (needed <= most) return;
    throw JobError("the program needs a {} of {}, but {} has {}; tune it for this GPU", limit,
                   needed, gpu.physical().properties.deviceName, most);
  };
  const fb::KernelT& kernel = program.kernels[step.kernel];
  need(kernel.threads, limits.maxComputeWorkGroupInvocations, "maxComputeWorkGroupInvocations");
  need(kernel.threads, limits.maxComputeWorkGroupSize[0], "maxComputeWorkGroupSize");
  need(kernel.shared_bytes, limits.maxComputeSharedMemorySize, "maxComputeSharedMemorySize");
  need(step.bindings.size(), limits.maxPerStageDescriptorStorageBuffers,
       "maxPerStageDescriptorStorageBuffers");
  for (const fb::Binding& binding : step.bindings) {
    need(program.buffers[binding.buffer()].bytes - binding.offset(), limits.maxStorageBufferRange,
         "maxStorageBufferRange");
    if (binding.offset() % limits.minStorageBufferOffsetAlignment != 0) {
      throw JobError("a binding's offset is no multiple of minStorageBufferOffsetAlignment");
    }
  }
}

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
  GpuPipeline made;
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
    throw ShaderRefused("the GPU's driver would not compile '{}' (VkResult {})", kernel.name,
                        static_cast<int>(result));
  }
  Check(result, "compile a shader");
  return made;
}

}  // namespace

GpuPipelines CompilePipelines(const Gpu& gpu, const Program& program) {
  Validate(program);
  if (program.arch != kGpuArch) throw JobError("the program is for {}, not a GPU", program.arch);
  for (const std::string& feature : program.features) {
    if (std::ranges::count(gpu.physical().features, feature) > 0) continue;
    throw JobError("the program needs {}, which {} lacks; tune it for this GPU", feature,
                   gpu.physical().properties.deviceName);
  }
  GpuPipelines pipelines;
  for (const fb::StepT& step : program.steps) {
    CheckLimits(gpu, program, step);
    pipelines.push_back(Compile(gpu, program.kernels[step.kernel], step.bindings.size()));
  }
  return pipelines;
}

}  // namespace tiletune
