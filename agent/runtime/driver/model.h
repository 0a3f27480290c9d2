/* The insides of the C API's handles. */
#ifndef TILETUNE_DRIVER_MODEL_H
#define TILETUNE_DRIVER_MODEL_H

#include <pthread.h>
#include <stdatomic.h>

#include "agent/runtime/driver/memory.h"
#include "agent/runtime/driver/open.h"
#include "agent/runtime/driver/tensors.h"
#include "agent/runtime/driver/turns.h"

/* A build that is ready to run on this machine: what its contexts share. */
struct tiletune_model {
  const TtBuild* build;
  /* Its handle, and each context. */
  atomic_int users;
  TtTurns turns;
  TtGpu* gpu;
  /* A GPU has one queue, so the contexts take turns at it. */
  pthread_mutex_t gpu_mutex;
  TtPipelines* pipelines;
  TtMemory constants;
  TtTensors inputs;
  TtTensors outputs;
  tiletune_dimension* dimensions;
  /* For the functions that take no context. NULL if the shapes change from run to run. */
  tiletune_context* own;
  char fallback_reason[kTtMessageBytes];
  void* owner;
  void (*release)(void* owner);
};

/* What one thread needs to run a model. */
struct tiletune_context {
  tiletune_model* model;
  TtTurns turns;
  TtMemory memory;
  TtSizes sizes;
  TtRunner runner;
  TtGpuRunner* gpu_runner;
  TtTensors inputs;
  TtTensors outputs;
  const int64_t** proposed_shapes;
  double limit_seconds;
};

void TtLeaveModel(tiletune_model* model);

static inline bool TtGiven(const void* pointer, const char* what) {
  return pointer != NULL || TtFail(kTtBadInput, "%s is NULL", what);
}

#endif
