#include <stdalign.h>
#include <stdlib.h>
#include <string.h>

#include "agent/runtime/driver/model.h"

static void LockGpu(tiletune_model* model) {
  if (model->gpu != NULL) pthread_mutex_lock(&model->gpu_mutex);
}

static void UnlockGpu(tiletune_model* model) {
  if (model->gpu != NULL) pthread_mutex_unlock(&model->gpu_mutex);
}

static bool BindMemory(tiletune_context* c) {
  const tiletune_model* model = c->model;
  const TtProgram* program = model->build->program;
  TtGpuPlace* places = NULL;
  if (!TT_ALLOCATE(places, program->buffers.count)) return false;
  for (TtWord i = 0; i < program->buffers.count; ++i) {
    const bool is_constant = program->buffers.at[i].role == kTtConstant;
    const TtMemory* memory = is_constant ? &model->constants : &c->memory;
    TtBind(&c->runner, i, memory->addresses[i]);
    places[i] = memory->places[i];
  }
  if (model->gpu != NULL)
    c->gpu_runner = TtMakeGpuRunner(program, model->pipelines, places, &c->sizes);
  free(places);
  return model->gpu == NULL || c->gpu_runner != NULL;
}

tiletune_context* tiletune_context_create(const tiletune_model* model) {
  tiletune_context* c = NULL;
  if (!TtGiven(model, "the model") || !TtCheckGpuKept(&model->turns) || !TT_ALLOCATE(c, 1))
    return NULL;
  c->model = (tiletune_model*)model;
  const TtBuild* build = model->build;
  atomic_fetch_add(&c->model->users, 1);
  c->turns = TtMakeTurns(model->gpu != NULL);
  LockGpu(c->model);
  const bool is_made = TtMakeTensors(&c->inputs, &build->inputs) &&
                       TtMakeTensors(&c->outputs, &build->outputs) &&
                       TT_ALLOCATE(c->proposed_shapes, build->inputs.count) &&
                       TtMakeSizes(&c->sizes, &build->program->formulas) &&
                       TtMakeRunner(&c->runner, build->program, &c->sizes) &&
                       TtAllocateWorkspace(&c->memory, build->program, model->gpu) && BindMemory(c);
  UnlockGpu(c->model);
  if (is_made) return c;
  tiletune_context_destroy(c);
  return NULL;
}

void tiletune_context_destroy(tiletune_context* context) {
  if (context == NULL || TtHasLostItsGpu(&context->turns)) return;
  LockGpu(context->model);
  TtFreeGpuRunner(context->gpu_runner);
  TtFreeMemory(&context->memory);
  UnlockGpu(context->model);
  TtFreeRunner(&context->runner);
  TtFreeSizes(&context->sizes);
  TtFreeTensors(&context->inputs);
  TtFreeTensors(&context->outputs);
  free(context->proposed_shapes);
  TtLeaveModel(context->model);
  free(context);
}

const tiletune_tensor* tiletune_context_input(const tiletune_context* context, int index) {
  return context == NULL ? NULL : TtTensorAt(&context->inputs, index);
}

const tiletune_tensor* tiletune_context_output(const tiletune_context* context, int index) {
  return context == NULL ? NULL : TtTensorAt(&context->outputs, index);
}

/* Before a run, an extent that the run decides is at its upper bound. */
static void FindOutputShapes(tiletune_context* c, bool has_run) {
  int64_t* extent = c->outputs.extents;
  TT_EACH (port, *c->outputs.ports) {
    TT_EACH (axis, port->axes) {
      *extent++ =
          TtCountOf(&c->sizes, has_run || axis->is_foreseen ? axis->size : -1, axis->extent);
    }
  }
  TtCountBytes(&c->outputs);
}

static bool SetShapes(tiletune_context* c, const int64_t* const* shapes) {
  const TtPorts* ports = c->inputs.ports;
  for (TtWord i = 0; i < ports->count; ++i)
    c->proposed_shapes[i] = shapes != NULL && shapes[i] != NULL ? shapes[i] : c->inputs.shapes[i];
  if (!TtTakeShapes(&c->sizes, ports, c->proposed_shapes)) return false;
  int64_t* extent = c->inputs.extents;
  TT_EACH (port, *ports) {
    TT_EACH (axis, port->axes) *extent++ = TtCountOf(&c->sizes, axis->size, axis->extent);
  }
  TtCountBytes(&c->inputs);
  FindOutputShapes(c, false);
  return true;
}

static bool BindTensors(tiletune_context* c, const TtTensors* tensors,
                        const void* const* addresses) {
  /* A kernel may read the first element of an empty tensor, and drop it. */
  alignas(64) static const char kNothing[64] = {0};
  for (TtWord i = 0; i < tensors->ports->count; ++i) {
    const TtPort* port = &tensors->ports->at[i];
    if (port->buffer < 0) continue;
    const void* address = tensors->at[i].bytes == 0 ? kNothing
                          : addresses == NULL       ? NULL
                                                    : addresses[i];
    if (address == NULL)
      return TtFail(kTtBadInput, "'%s' is NULL; give an address for each input and output",
                    port->name);
    if (((uintptr_t)address & (port->element_bytes - 1)) != 0)
      return TtFail(kTtBadInput,
                    "'%s' is not aligned to its elements; move it to a multiple of their size",
                    port->name);
    TtBind(&c->runner, port->buffer, (void*)address);
  }
  return true;
}

static bool ExplainStatus(const TtBuild* build, int32_t status) {
  if (status == kTtGpuFailed) return false;
  TT_EACH (fault, build->faults) {
    if (fault->status == status) return TtFail(kTtBadInput, "%s", fault->meaning);
  }
  return TtFail(kTtBadInput, "a kernel returned status %d", status);
}

static bool RunModel(tiletune_context* c, const void* const* inputs, void* const* outputs,
                     tiletune_pool* pool) {
  const TtBuild* build = c->model->build;
  const bool has_sizes = build->program->formulas.symbols.count > 0;
  if (has_sizes && !(TtCheckState(&c->sizes) && SetShapes(c, NULL))) return false;
  if (!BindTensors(c, &c->inputs, inputs) ||
      !BindTensors(c, &c->outputs, (const void* const*)outputs))
    return false;

  LockGpu(c->model);
  if (c->limit_seconds > 0) c->runner.deadline = TtSeconds() + c->limit_seconds;
  const int32_t status =
      TtRunSteps(&c->runner, c->gpu_runner, 0, build->program->steps.count, pool).status;
  /* The next run may start with a longer cache, and would find the rows that this one wrote. */
  if (status != 0 && !c->sizes.has_run) TtClearState(&c->memory);
  UnlockGpu(c->model);
  if (status != 0) return ExplainStatus(build, status);

  if (has_sizes) FindOutputShapes(c, true);
  TtAdvance(&c->runner);
  return true;
}

static bool CutState(tiletune_context* c, int64_t length) {
  if (length != 0) return TtCutBack(&c->sizes, length);
  TtResetSizes(&c->sizes);
  LockGpu(c->model);
  const bool is_cleared = TtClearState(&c->memory);
  UnlockGpu(c->model);
  return is_cleared;
}

static bool LimitTime(tiletune_context* c, double seconds) {
  if (!(seconds > 0)) return TtFail(kTtBadInput, "the time limit is %g; give one above 0", seconds);
  c->limit_seconds = seconds;
  return true;
}

static bool Enter(tiletune_context* c) {
  return TtGiven(c, "the context") && TtTakeTurn(&c->turns);
}

static int Leave(tiletune_context* c, bool has_succeeded) {
  TtEndTurn(&c->turns);
  return has_succeeded ? 0 : 1;
}

int tiletune_context_set_shapes(tiletune_context* context, const int64_t* const* shapes) {
  return Enter(context) ? Leave(context, SetShapes(context, shapes)) : 1;
}

int tiletune_context_run(tiletune_context* context, const void* const* inputs, void* const* outputs,
                         tiletune_pool* pool) {
  return Enter(context) ? Leave(context, RunModel(context, inputs, outputs, pool)) : 1;
}

int tiletune_context_truncate(tiletune_context* context, int64_t length) {
  return Enter(context) ? Leave(context, CutState(context, length)) : 1;
}

int tiletune_context_reset(tiletune_context* context) {
  return tiletune_context_truncate(context, 0);
}

int tiletune_context_limit_time(tiletune_context* context, double seconds) {
  return Enter(context) ? Leave(context, LimitTime(context, seconds)) : 1;
}
