#include "agent/runtime/driver/pipelines.h"

#include <stdlib.h>
#include <string.h>

#include "proto/tables/failure.h"

static bool LoadShader(const TtGpu* gpu, const TtKernel* kernel, VkShaderModule* shader) {
  const uint32_t magic = 0x07230203;
  if (kernel->bytes % sizeof magic != 0 || memcmp(kernel->image, &magic, sizeof magic) != 0)
    return TtFail(kTtBadInput, "malformed program: a kernel is not SPIR-V");
  const VkShaderModuleCreateInfo info = {.sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO,
                                         .codeSize = kernel->bytes,
                                         .pCode = kernel->image};
  return TtCheck(tt_vk.CreateShaderModule(gpu->device, &info, NULL, shader), "load a shader");
}

static bool LayOutPipeline(const TtGpu* gpu, TtPipeline* made) {
  VkDescriptorSetLayoutBinding* bindings = NULL;
  if (!TT_ALLOCATE(bindings, made->buffers)) return false;
  for (uint32_t i = 0; i < (uint32_t)made->buffers; ++i) {
    bindings[i] = (VkDescriptorSetLayoutBinding){i, VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1,
                                                 VK_SHADER_STAGE_COMPUTE_BIT, NULL};
  }
  const VkDescriptorSetLayoutCreateInfo set = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
      .bindingCount = (uint32_t)made->buffers,
      .pBindings = bindings};
  const VkResult result =
      tt_vk.CreateDescriptorSetLayout(gpu->device, &set, NULL, &made->set_layout);
  free(bindings);
  const VkPushConstantRange constants = {VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof(TtPushConstants)};
  const VkPipelineLayoutCreateInfo layout = {.sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
                                             .setLayoutCount = 1,
                                             .pSetLayouts = &made->set_layout,
                                             .pushConstantRangeCount = 1,
                                             .pPushConstantRanges = &constants};
  return TtCheck(result, "lay out a shader's buffers") &&
         TtCheck(tt_vk.CreatePipelineLayout(gpu->device, &layout, NULL, &made->layout),
                 "lay out a pipeline");
}

static bool CompileShader(const TtPipelines* all, const TtKernel* kernel, TtPipeline* made) {
  const TtGpu* gpu = all->gpu;
  VkShaderModule shader = VK_NULL_HANDLE;
  if (!LayOutPipeline(gpu, made) || !LoadShader(gpu, kernel, &shader)) return false;
  const VkComputePipelineCreateInfo info = {
      .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
      .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                .module = shader,
                .pName = "main"},
      .layout = made->layout};
  const VkResult result =
      tt_vk.CreateComputePipelines(gpu->device, all->cache, 1, &info, NULL, &made->pipeline);
  tt_vk.DestroyShaderModule(gpu->device, shader, NULL);
  if (result == VK_SUCCESS || result == VK_ERROR_DEVICE_LOST)
    return TtCheck(result, "compile a shader");
  /* Some drivers call it a lack of memory when a shader needs too many registers. */
  return TtFail(kTtShaderRefused,
                "the GPU's driver would not compile '%s' (VkResult %d); use a smaller tile, or "
                "another driver",
                kernel->name, result);
}

static bool CompileShaders(TtPipelines* all, const TtProgram* program) {
  if (!TT_ALLOCATE(all->at, program->kernels.count)) return false;
  all->count = program->kernels.count;
  TT_EACH (step, program->steps) {
    if (step->engine != kTtGpu) continue;
    TtPipeline* made = &all->at[step->kernel];
    if (made->pipeline == VK_NULL_HANDLE) {
      made->buffers = step->bindings.count;
      if (!CompileShader(all, &program->kernels.at[step->kernel], made)) return false;
    }
    if (made->buffers != step->bindings.count)
      return TtFail(kTtBadInput, "malformed program: a shader's steps differ in their bindings");
  }
  return true;
}

static bool CreateCache(TtPipelines* all, const TtSavedPipelines* saved) {
  const VkPipelineCacheCreateInfo info = {.sType = VK_STRUCTURE_TYPE_PIPELINE_CACHE_CREATE_INFO,
                                          .initialDataSize = saved->bytes,
                                          .pInitialData = saved->bytes > 0 ? saved->data : NULL};
  return TtCheck(tt_vk.CreatePipelineCache(all->gpu->device, &info, NULL, &all->cache),
                 "make a pipeline cache");
}

TtPipelines* TtCompilePipelines(TtGpu* gpu, const TtProgram* program,
                                const TtSavedPipelines* saved) {
  TtPipelines* all = NULL;
  if (!TT_ALLOCATE(all, 1)) return NULL;
  all->gpu = gpu;
  if ((saved == NULL || CreateCache(all, saved)) && CompileShaders(all, program)) return all;
  TtFreePipelines(all);
  return NULL;
}

void TtFreePipelines(TtPipelines* pipelines) {
  if (pipelines == NULL) return;
  VkDevice device = pipelines->gpu->device;
  TT_EACH (made, *pipelines) {
    tt_vk.DestroyPipeline(device, made->pipeline, NULL);
    tt_vk.DestroyPipelineLayout(device, made->layout, NULL);
    tt_vk.DestroyDescriptorSetLayout(device, made->set_layout, NULL);
  }
  tt_vk.DestroyPipelineCache(device, pipelines->cache, NULL);
  free(pipelines->at);
  free(pipelines);
}

TtSavedPipelines TtSavePipelines(const TtPipelines* pipelines) {
  VkDevice device = pipelines->gpu->device;
  TtSavedPipelines saved = {0};
  if (tt_vk.GetPipelineCacheData(device, pipelines->cache, &saved.bytes, NULL) == VK_SUCCESS)
    saved.data = TtAllocate((TtWord)saved.bytes, 1);
  if (saved.data == NULL ||
      tt_vk.GetPipelineCacheData(device, pipelines->cache, &saved.bytes, saved.data) != VK_SUCCESS)
    saved.bytes = 0;
  return saved;
}
