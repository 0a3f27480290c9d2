#include "agent/runtime/driver/model.h"

#include <stdio.h>
#include <stdlib.h>

static bool HasOpenAxis(const TtPorts* ports) {
  TT_EACH (port, *ports) {
    if (port->axes.count > 0 && port->axes.at[0].size >= 0) return true;
  }
  return false;
}

static bool DescribeInterface(tiletune_model* model) {
  const TtFormulas* formulas = &model->build->program->formulas;
  if (!TT_ALLOCATE(model->dimensions, formulas->symbols.count)) return false;
  tiletune_dimension* next = model->dimensions;
  TT_EACH (s, formulas->symbols) *next++ = (tiletune_dimension){s->name, s->low, s->high};
  return TtMakeTensors(&model->inputs, &model->build->inputs) &&
         TtMakeTensors(&model->outputs, &model->build->outputs);
}

static bool StartGpu(tiletune_model* model, const TtThisMachine* machine,
                     const TtSavedPipelines* saved) {
  model->gpu = TtOpenGpu(TtGpuAt(machine->load_vulkan, machine->gpu));
  if (model->gpu != NULL)
    model->pipelines = TtCompilePipelines(model->gpu, model->build->program, saved);
  return model->pipelines != NULL;
}

tiletune_model* TtOpenBuild(const TtBuild* build, const char* weights, const TtThisMachine* machine,
                            const TtSavedPipelines* saved) {
  tiletune_model* model = NULL;
  if (!TT_ALLOCATE(model, 1)) return NULL;
  const bool uses_gpu = build->target->gpu_name != NULL;
  model->build = build;
  model->turns = TtMakeTurns(uses_gpu);
  atomic_init(&model->users, 1);
  pthread_mutex_init(&model->gpu_mutex, NULL);
  /* Only a context shows whether a driver takes a build, so there is one at first even where it
   * cannot be used. */
  if (DescribeInterface(model) && (!uses_gpu || StartGpu(model, machine, saved)) &&
      TtLoadConstants(&model->constants, build->program, model->gpu, weights))
    model->own = tiletune_context_create(model);
  if (model->own == NULL) {
    TtLeaveModel(model);
    return NULL;
  }
  if (HasOpenAxis(&build->inputs) || HasOpenAxis(&build->outputs)) {
    tiletune_context_destroy(model->own);
    model->own = NULL;
  }
  return model;
}

void TtGiveOwner(tiletune_model* model, void* owner, void (*release)(void* owner)) {
  model->owner = owner;
  model->release = release;
}

void TtNoteFallback(tiletune_model* model, const char* reasons) {
  snprintf(model->fallback_reason, sizeof model->fallback_reason, "%s", reasons);
}

void TtLeaveModel(tiletune_model* model) {
  if (atomic_fetch_sub(&model->users, 1) > 1) return;
  TtFreeMemory(&model->constants);
  TtFreePipelines(model->pipelines);
  TtCloseGpu(model->gpu);
  TtFreeTensors(&model->inputs);
  TtFreeTensors(&model->outputs);
  free(model->dimensions);
  pthread_mutex_destroy(&model->gpu_mutex);
  if (model->release != NULL) model->release(model->owner);
  free(model);
}

void tiletune_model_close(tiletune_model* model) {
  if (model == NULL || TtHasLostItsGpu(&model->turns)) return;
  tiletune_context_destroy(model->own);
  TtLeaveModel(model);
}

int tiletune_model_inputs(const tiletune_model* model) {
  return model == NULL ? 0 : (int)model->build->inputs.count;
}

int tiletune_model_outputs(const tiletune_model* model) {
  return model == NULL ? 0 : (int)model->build->outputs.count;
}

const tiletune_tensor* tiletune_model_input(const tiletune_model* model, int index) {
  return model == NULL ? NULL : TtTensorAt(&model->inputs, index);
}

const tiletune_tensor* tiletune_model_output(const tiletune_model* model, int index) {
  return model == NULL ? NULL : TtTensorAt(&model->outputs, index);
}

int tiletune_model_threads(const tiletune_model* model) {
  return model == NULL ? 0 : (int)model->build->target->threads;
}

const char* tiletune_model_device(const tiletune_model* model) {
  return model == NULL ? NULL : model->build->target->device;
}

const char* tiletune_model_description(const tiletune_model* model) {
  return model == NULL ? NULL : model->build->description;
}

const char* tiletune_model_fallback_reason(const tiletune_model* model) {
  return model == NULL ? NULL : model->fallback_reason;
}

const tiletune_dimension* tiletune_model_dimension(const tiletune_model* model, int input,
                                                   int axis) {
  const tiletune_tensor* tensor = tiletune_model_input(model, input);
  if (tensor == NULL || axis < 0 || axis >= tensor->rank) return NULL;
  const TtWord symbol = model->build->inputs.at[input].axes.at[axis].symbol;
  return symbol < 0 ? NULL : &model->dimensions[symbol];
}

static bool HasOwnContext(const tiletune_model* model) {
  return TtGiven(model, "the model") &&
         (model->own != NULL ||
          TtFail(kTtBadInput,
                 "the model's shapes change from run to run; use tiletune_context_create, and run "
                 "that"));
}

int tiletune_model_run(tiletune_model* model, const void* const* inputs, void* const* outputs,
                       tiletune_pool* pool) {
  return HasOwnContext(model) ? tiletune_context_run(model->own, inputs, outputs, pool) : 1;
}

int tiletune_model_limit_time(tiletune_model* model, double seconds) {
  return HasOwnContext(model) ? tiletune_context_limit_time(model->own, seconds) : 1;
}

const char* tiletune_error(void) { return TtLastMessage(); }

int tiletune_error_is_input(void) { return TtLastCause() == kTtBadInput; }
