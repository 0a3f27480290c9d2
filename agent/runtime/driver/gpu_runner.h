/* A program's shaders with their buffers bound, and its copies to and from the GPU. */
#ifndef TILETUNE_GPU_RUNNER_H
#define TILETUNE_GPU_RUNNER_H

#include "agent/runtime/driver/gpu_buffer.h"
#include "agent/runtime/driver/pacer.h"
#include "agent/runtime/driver/pipelines.h"
#include "agent/runtime/driver/runner.h"

TT_BEGIN_C

/* Where one of a program's buffers lies. The first is NULL for one in the host's memory. */
typedef struct {
  TtGpuBuffer* buffer;
  size_t offset;
  /* What a shader may reach. */
  size_t bytes;
} TtGpuPlace;

typedef struct {
  const TtProgram* program;
  const TtPipelines* pipelines;
  /* By buffer. */
  TtGpuPlace* places;
  VkDescriptorPool pool;
  /* By step. */
  VkDescriptorSet* sets;
  TtPacer* pacer;
  const TtSizes* sizes;

  /* The rest is for whoever times it. Each submission adds to the seconds. */
  bool uses_timestamps;
  double seconds;
  void (*on_submission)(void* observer, double fence_seconds);
  void* observer;
} TtGpuRunner;

/* The places are copied. All else must outlive it. */
TtGpuRunner* TtMakeGpuRunner(const TtProgram* program, const TtPipelines* pipelines,
                             const TtGpuPlace* places, const TtSizes* sizes);
void TtFreeGpuRunner(TtGpuRunner* runner);

/* Of a program that is wholly for a GPU: its set-up steps, or else the others, so many times. */
bool TtRunShaders(TtGpuRunner* runner, bool setup, int64_t calls);

/* Of any other, from `first` until the next step is before that or is not before `end`. `gpu` is
 * NULL if it needs none. The status kTtGpuFailed comes with a failure. */
TtProgress TtRunSteps(TtRunner* host, TtGpuRunner* gpu, TtWord first, TtWord end,
                      tiletune_pool* pool);

TT_END_C
#endif
