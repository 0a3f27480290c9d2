/* A handle of the C API has one working memory, and its GPU's driver does not survive a fork. */
#ifndef TILETUNE_TURNS_H
#define TILETUNE_TURNS_H

#include <unistd.h>

#include "proto/tables/failure.h"

typedef struct {
  /* The process that opened its GPU, or 0. */
  int gpu_process;
  /* The process in which a thread is using it, or 0. */
  int holder;
} TtTurns;

static inline TtTurns TtMakeTurns(bool uses_gpu) {
  const TtTurns turns = {uses_gpu ? getpid() : 0, 0};
  return turns;
}

/* Then any call to the driver might never return. */
static inline bool TtHasLostItsGpu(const TtTurns* turns) {
  return turns->gpu_process != 0 && turns->gpu_process != getpid();
}

static inline bool TtCheckGpuKept(const TtTurns* turns) {
  return !TtHasLostItsGpu(turns) ||
         TtFail(kTtBadInput,
                "a GPU cannot be used in a forked child; open it after the fork, and not before");
}

/* A thread that had it at a fork is not in the child. */
static inline bool TtTakeTurn(TtTurns* turns) {
  const int process = getpid();
  return TtCheckGpuKept(turns) &&
         (__atomic_exchange_n(&turns->holder, process, __ATOMIC_ACQUIRE) != process ||
          TtFail(kTtBadInput,
                 "another thread is using this handle; open one for each thread, or take turns"));
}

static inline void TtEndTurn(TtTurns* turns) {
  __atomic_store_n(&turns->holder, 0, __ATOMIC_RELEASE);
}

#endif
