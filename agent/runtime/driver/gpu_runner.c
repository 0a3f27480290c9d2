#include "agent/runtime/driver/gpu_runner.h"

#include <stdlib.h>

#include "proto/tables/failure.h"

static bool BindShader(TtGpuRunner* runner, const TtStep* step, VkDescriptorSet* set) {
  const TtGpu* gpu = runner->pipelines->gpu;
  const VkDescriptorSetAllocateInfo info = {
      .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
      .descriptorPool = runner->pool,
      .descriptorSetCount = 1,
      .pSetLayouts = &runner->pipelines->at[step->kernel].set_layout};
  if (!TtCheck(tt_vk.AllocateDescriptorSets(gpu->device, &info, set), "bind the buffers"))
    return false;
  const size_t most = gpu->physical->properties.limits.maxStorageBufferRange;
  TT_EACH (binding, step->bindings) {
    const TtGpuPlace* place = &runner->places[binding->buffer];
    const size_t span =
        binding->span > 0 ? TtInWholeWords(binding->span) : place->bytes - binding->offset;
    const VkDescriptorBufferInfo range = {
        TtHandleOf(place->buffer), place->offset + binding->offset, span < most ? span : most};
    const VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                        .dstSet = *set,
                                        .dstBinding = (uint32_t)(binding - step->bindings.at),
                                        .descriptorCount = 1,
                                        .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
                                        .pBufferInfo = &range};
    tt_vk.UpdateDescriptorSets(gpu->device, 1, &write, 0, NULL);
  }
  return true;
}

static bool BindShaders(TtGpuRunner* runner) {
  const TtProgram* program = runner->program;
  /* Neither count may be 0. */
  VkDescriptorPoolSize descriptors = {VK_DESCRIPTOR_TYPE_STORAGE_BUFFER, 1};
  TT_EACH (step, program->steps) descriptors.descriptorCount += step->bindings.count;
  const VkDescriptorPoolCreateInfo info = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                           .maxSets = (uint32_t)program->steps.count + 1,
                                           .poolSizeCount = 1,
                                           .pPoolSizes = &descriptors};
  bool is_bound = TT_ALLOCATE(runner->sets, program->steps.count) &&
                  TtCheck(tt_vk.CreateDescriptorPool(runner->pipelines->gpu->device, &info, NULL,
                                                     &runner->pool),
                          "bind the buffers");
  for (TtWord i = 0; is_bound && i < program->steps.count; ++i) {
    const TtStep* step = &program->steps.at[i];
    is_bound = step->engine != kTtGpu || BindShader(runner, step, &runner->sets[i]);
  }
  return is_bound;
}

TtGpuRunner* TtMakeGpuRunner(const TtProgram* program, const TtPipelines* pipelines,
                             const TtGpuPlace* places, const TtSizes* sizes) {
  TtGpuRunner* runner = NULL;
  if (!TT_ALLOCATE(runner, 1)) return NULL;
  *runner = (TtGpuRunner){.program = program, .pipelines = pipelines, .sizes = sizes};
  runner->pacer = TtMakePacer(
      program->steps.count, pipelines->gpu->physical->properties.limits.maxComputeWorkGroupCount[0],
      1e-9 * (double)program->submit_nanoseconds);
  if (runner->pacer != NULL && TT_ALLOCATE(runner->places, program->buffers.count)) {
    for (TtWord i = 0; i < program->buffers.count; ++i) runner->places[i] = places[i];
    if (BindShaders(runner)) return runner;
  }
  TtFreeGpuRunner(runner);
  return NULL;
}

void TtFreeGpuRunner(TtGpuRunner* runner) {
  if (runner == NULL) return;
  tt_vk.DestroyDescriptorPool(runner->pipelines->gpu->device, runner->pool, NULL);
  free(runner->sets);
  free(runner->places);
  free(runner->pacer);
  free(runner);
}

static void RecordDispatch(const TtGpuRunner* runner, const TtDispatch* dispatch, bool is_bound) {
  VkCommandBuffer commands = runner->pipelines->gpu->commands;
  const TtStep* step = &runner->program->steps.at[dispatch->step];
  const TtPipeline* shader = &runner->pipelines->at[step->kernel];
  if (!is_bound) {
    tt_vk.CmdBindPipeline(commands, VK_PIPELINE_BIND_POINT_COMPUTE, shader->pipeline);
    tt_vk.CmdBindDescriptorSets(commands, VK_PIPELINE_BIND_POINT_COMPUTE, shader->layout, 0, 1,
                                &runner->sets[dispatch->step], 0, NULL);
  }
  TtPushConstants constants = {dispatch->first_item, dispatch->pass, {0}};
  for (TtWord i = 0; i < step->symbols.count; ++i)
    constants.symbols[i] = (uint32_t)runner->sizes->symbols[step->symbols.at[i]];
  tt_vk.CmdPushConstants(commands, shader->layout, VK_SHADER_STAGE_COMPUTE_BIT, 0, sizeof constants,
                         &constants);
  const TtWord items[] = {dispatch->items, 1, 1};
  const TtWord* counts = step->workgroups.count > 0 ? step->workgroups.at : items;
  tt_vk.CmdDispatch(commands, (uint32_t)counts[0], (uint32_t)counts[1], (uint32_t)counts[2]);
}

static double SubmitDispatches(void* context, const TtDispatch* dispatches, int count) {
  TtGpuRunner* runner = context;
  TtGpu* gpu = runner->pipelines->gpu;
  if (!TtBeginCommands(gpu, runner->uses_timestamps)) return -1;
  for (int i = 0; i < count; ++i) {
    if (i > 0 && dispatches[i].first_item == 0) TtRecordComputeBarrier(gpu);
    RecordDispatch(runner, &dispatches[i], i > 0 && dispatches[i - 1].step == dispatches[i].step);
  }
  TtSubmissionTime time;
  if (!TtSubmitCommands(gpu, &time)) return -1;
  runner->seconds += runner->uses_timestamps ? time.timestamp_seconds : time.fence_seconds;
  if (runner->on_submission != NULL) runner->on_submission(runner->observer, time.fence_seconds);
  return time.fence_seconds;
}

/* The product of the open sizes that a step is given. */
static double ScaleOf(const TtGpuRunner* runner, const TtStep* step) {
  double scale = 1;
  for (TtWord i = 0; i < step->symbols.count; ++i) {
    const uint32_t size = (uint32_t)runner->sizes->symbols[step->symbols.at[i]];
    if (size > 1) scale *= size;
  }
  return scale;
}

static bool RunStretch(TtGpuRunner* runner, TtWord first, TtWord end, bool setup, int64_t calls) {
  for (TtWord i = first; i < end; ++i) {
    const TtStep* step = &runner->program->steps.at[i];
    TtSetWork(runner->pacer, i, (uint32_t)TtCountOf(runner->sizes, step->count, step->items),
              step->is_setup == setup ? (uint32_t)step->passes : 0, ScaleOf(runner, step));
  }
  return TtPace(runner->pacer, first, end, calls, SubmitDispatches, runner);
}

bool TtRunShaders(TtGpuRunner* runner, bool setup, int64_t calls) {
  return RunStretch(runner, 0, runner->program->steps.count, setup, calls);
}

static bool CopyBetween(const TtRunner* host, const TtGpuRunner* gpu, const TtStep* step) {
  const bool is_upload = gpu->places[step->bindings.at[0].buffer].buffer != NULL;
  const TtBinding* near = &step->bindings.at[is_upload ? 1 : 0];
  const TtBinding* far = &step->bindings.at[is_upload ? 0 : 1];
  const size_t bytes = TtCountOf(host->sizes, step->count, near->span);
  if (bytes == 0) return true;
  char* address = host->addresses[near->buffer] + near->offset;
  const TtGpuPlace* place = &gpu->places[far->buffer];
  return is_upload ? TtWriteGpuBuffer(place->buffer, place->offset + far->offset, address, bytes)
                   : TtReadGpuBuffer(place->buffer, place->offset + far->offset, address, bytes);
}

TtProgress TtRunSteps(TtRunner* host, TtGpuRunner* gpu, TtWord first, TtWord end,
                      tiletune_pool* pool) {
  const TtStep* steps = host->program->steps.at;
  TtProgress progress = {0, first};
  while (progress.status == 0 && progress.next_step >= first && progress.next_step < end) {
    const TtWord start = progress.next_step;
    if (steps[start].engine == kTtGpu) {
      while (progress.next_step < end && steps[progress.next_step].engine == kTtGpu)
        ++progress.next_step;
      if (!RunStretch(gpu, start, progress.next_step, false, 1)) progress.status = kTtGpuFailed;
    } else if (steps[start].engine == kTtCopy) {
      progress = (TtProgress){CopyBetween(host, gpu, &steps[start]) ? 0 : kTtGpuFailed, start + 1};
    } else {
      progress = TtRunOnHost(host, start, end, pool);
    }
  }
  return progress;
}
