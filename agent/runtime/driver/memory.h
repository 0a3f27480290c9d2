/* Room for some of a program's buffers, in the host's memory and on a GPU. */
#ifndef TILETUNE_MEMORY_H
#define TILETUNE_MEMORY_H

#include "agent/runtime/driver/gpu_runner.h"

TT_BEGIN_C

typedef struct {
  const TtProgram* program;
  /* By buffer, and empty for one that has no room here. */
  char** addresses;
  TtGpuPlace* places;
  /* By buffer: whether its address is a mapping of its own. */
  bool* is_mapped;
  /* Where the host's constants lie, if they are copies. */
  char* copies;
  size_t copied_bytes;
} TtMemory;

/* `weights` must outlive the memory, as it may be used where it lies. */
bool TtLoadConstants(TtMemory* memory, const TtProgram* program, TtGpu* gpu, const char* weights);

/* The arena and the state. */
bool TtAllocateWorkspace(TtMemory* memory, const TtProgram* program, TtGpu* gpu);

/* Makes the state zeros. */
bool TtClearState(const TtMemory* memory);

/* After a failure too. */
void TtFreeMemory(TtMemory* memory);

TT_END_C
#endif
