/* An open GPU, with one queue on which work runs one submission at a time. It must outlive all
 * that is made from it. */
#ifndef TILETUNE_GPU_H
#define TILETUNE_GPU_H

#include "agent/runtime/driver/vulkan.h"

TT_BEGIN_C

typedef struct {
  const TtPhysicalGpu* physical;
  VkDevice device;
  VkQueue queue;
  VkCommandPool pool;
  VkCommandBuffer commands;
  VkFence fence;
  /* After a reset of the GPU, a fence may be signalled for commands that never ran. */
  VkEvent finished;
  VkQueryPool timestamps;
  bool is_stamping;
} TtGpu;

/* Given NULL, as from a search that failed, it gives NULL. All that frees takes NULL too. */
TtGpu* TtOpenGpu(const TtPhysicalGpu* physical);
void TtCloseGpu(TtGpu* gpu);

typedef struct {
  /* On the host's clock, from the submission to its fence. */
  double fence_seconds;
  /* Between the GPU's own timestamps, if they were asked for. */
  double timestamp_seconds;
} TtSubmissionTime;

/* The second runs what has been recorded in gpu->commands since the first, and waits. That sees all
 * that earlier commands and the host wrote, and afterwards the host may read what it wrote. `time`
 * may be NULL. */
bool TtBeginCommands(TtGpu* gpu, bool with_timestamps);
bool TtSubmitCommands(TtGpu* gpu, TtSubmissionTime* time);

/* Makes later dispatches wait for earlier ones, and see what they wrote. */
void TtRecordComputeBarrier(TtGpu* gpu);

TT_END_C
#endif
