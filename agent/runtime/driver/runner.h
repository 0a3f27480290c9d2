/* A program with its buffers bound, and the steps of it that run on the host. Only the first
 * function allocates. */
#ifndef TILETUNE_RUNNER_H
#define TILETUNE_RUNNER_H

#include "agent/runtime/tiletune_pool.h"
#include "proto/tables/sizes.h"

TT_BEGIN_C

typedef struct TtCall TtCall;

typedef struct {
  const TtProgram* program;
  TtSizes* sizes;
  /* By buffer. */
  char** addresses;
  /* By step. */
  TtCall* calls;
  bool has_moved;
  /* A loop that goes round after this time ends the run with kTtOutOfTime. 0 is never. */
  double deadline;
} TtRunner;

/* How far a run has got. The status is 0, or the first other that a step gave. */
typedef struct {
  int32_t status;
  TtWord next_step;
} TtProgress;

bool TtMakeRunner(TtRunner* runner, const TtProgram* program, TtSizes* sizes);
void TtFreeRunner(TtRunner* runner);

void TtBind(TtRunner* runner, TtWord buffer, void* address);

/* After a run that has ended well, makes its state that of the next. */
void TtAdvance(TtRunner* runner);

int32_t TtRunSetup(TtRunner* runner, tiletune_pool* pool);

/* From `first` on, until the next step is before that, is not before `end`, or needs the GPU. */
TtProgress TtRunOnHost(TtRunner* runner, TtWord first, TtWord end, tiletune_pool* pool);

/* On a clock that is never set. */
double TtSeconds(void);

TT_END_C
#endif
