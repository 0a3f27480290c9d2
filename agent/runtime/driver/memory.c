#include "agent/runtime/driver/memory.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "proto/tables/failure.h"

enum {
  kConstantAlignment = 64,
  /* The most that Vulkan lets a GPU ask of a binding's offset. */
  kGpuAlignment = 256,
  /* A driver may allow few allocations, so constants share those of up to this size. */
  kMaxSharedBytes = 4 << 20,
  /* Kernels are fastest where no vector spans two cache lines. But more weights than this are worth
   * leaving in their file, from which the system can fetch them again. */
  kMaxCopiedBytes = 64 << 20,
};

static size_t RoundUpTo(size_t bytes, size_t power_of_two) {
  return (bytes + power_of_two - 1) & ~(power_of_two - 1);
}

static char* MapZeros(size_t bytes) {
  void* start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (start != MAP_FAILED) return start;
  const char* cause = strerror(errno);
  TtFail(kTtDeviceFault, "cannot allocate %s (%s); free some memory, or use a smaller shape",
         TtSpellBytes(bytes).text, cause);
  return NULL;
}

static bool StartMemory(TtMemory* memory, const TtProgram* program) {
  const TtWord count = program->buffers.count;
  *memory = (TtMemory){0};
  if (!TT_ALLOCATE(memory->addresses, count) || !TT_ALLOCATE(memory->places, count) ||
      !TT_ALLOCATE(memory->is_mapped, count))
    return false;
  memory->program = program;
  return true;
}

static bool IsConstantOn(const TtBuffer* buffer, bool gpu) {
  return buffer->role == kTtConstant && buffer->on_gpu == gpu;
}

/* ARMv7 faults on some loads that are not aligned. */
static bool PlaceHostConstants(TtMemory* memory, const char* weights) {
  const TtProgram* program = memory->program;
  size_t bytes = 0;
  TT_EACH (buffer, program->buffers) {
    if (IsConstantOn(buffer, false)) bytes += RoundUpTo(buffer->bytes, kConstantAlignment);
  }
  const bool is_aligned = (uintptr_t)weights % kConstantAlignment == 0;
  if (bytes > 0 && !is_aligned && (bytes <= kMaxCopiedBytes || sizeof(void*) == 4)) {
    memory->copied_bytes = bytes;
    if ((memory->copies = MapZeros(bytes)) == NULL) return false;
  }
  char* room = memory->copies;
  TT_EACH (buffer, program->buffers) {
    if (!IsConstantOn(buffer, false)) continue;
    char** address = &memory->addresses[buffer - program->buffers.at];
    *address = (char*)weights + buffer->offset;
    if (room == NULL) continue;
    *address = memcpy(room, *address, buffer->bytes);
    room += RoundUpTo(buffer->bytes, kConstantAlignment);
  }
  return true;
}

/* Uploads the constant at `first`, and those after it that can share its allocation. Returns the
 * buffer that comes next, or -1. */
static TtWord UploadConstants(TtMemory* memory, TtGpu* gpu, const char* weights, TtWord first) {
  const TtBuffer* buffers = memory->program->buffers.at;
  size_t bytes = 0;
  TtWord end = first;
  for (; end < memory->program->buffers.count; ++end) {
    if (!IsConstantOn(&buffers[end], true)) continue;
    if (bytes > 0 && bytes + buffers[end].bytes > kMaxSharedBytes) break;
    memory->places[end] = (TtGpuPlace){NULL, bytes, TtInWholeWords(buffers[end].bytes)};
    bytes += RoundUpTo(buffers[end].bytes, kGpuAlignment);
  }
  TtGpuBuffer* shared = TtMakeGpuBuffer(gpu, bytes);
  if (shared == NULL) return -1;
  for (TtWord i = first; i < end; ++i) {
    if (!IsConstantOn(&buffers[i], true)) continue;
    memory->places[i].buffer = shared;
    if (!TtWriteGpuBuffer(shared, memory->places[i].offset, weights + buffers[i].offset,
                          buffers[i].bytes))
      return -1;
  }
  TtDropStaging(shared);
  return end;
}

bool TtLoadConstants(TtMemory* memory, const TtProgram* program, TtGpu* gpu, const char* weights) {
  if (!StartMemory(memory, program) || !PlaceHostConstants(memory, weights)) return false;
  TtWord i = 0;
  while (i >= 0 && i < program->buffers.count)
    i = IsConstantOn(&program->buffers.at[i], true) ? UploadConstants(memory, gpu, weights, i)
                                                    : i + 1;
  return i >= 0;
}

bool TtAllocateWorkspace(TtMemory* memory, const TtProgram* program, TtGpu* gpu) {
  if (!StartMemory(memory, program)) return false;
  for (TtWord i = 0; i < program->buffers.count; ++i) {
    const TtBuffer* buffer = &program->buffers.at[i];
    if (buffer->role != kTtScratch && buffer->role != kTtState) continue;
    if (buffer->on_gpu) {
      memory->places[i] =
          (TtGpuPlace){TtMakeGpuBuffer(gpu, RoundUpTo(buffer->bytes, kGpuAlignment)), 0,
                       TtInWholeWords(buffer->bytes)};
      if (memory->places[i].buffer == NULL) return false;
    } else {
      if ((memory->addresses[i] = MapZeros(buffer->bytes)) == NULL) return false;
      memory->is_mapped[i] = true;
    }
  }
  return TtClearState(memory);
}

bool TtClearState(const TtMemory* memory) {
  for (TtWord i = 0; i < memory->program->buffers.count; ++i) {
    const TtBuffer* buffer = &memory->program->buffers.at[i];
    if (buffer->role != kTtState) continue;
    if (buffer->on_gpu) {
      if (!TtFillGpuBuffer(memory->places[i].buffer, 0, memory->places[i].bytes, 0)) return false;
    } else if (madvise(memory->addresses[i], buffer->bytes, MADV_DONTNEED) != 0) {
      /* Pages that the application has locked cannot be given back. */
      memset(memory->addresses[i], 0, buffer->bytes);
    }
  }
  return true;
}

void TtFreeMemory(TtMemory* memory) {
  for (TtWord i = 0; memory->program != NULL && i < memory->program->buffers.count; ++i) {
    if (memory->is_mapped[i]) munmap(memory->addresses[i], memory->program->buffers.at[i].bytes);
    if (memory->places[i].offset == 0) TtFreeGpuBuffer(memory->places[i].buffer);
  }
  if (memory->copies != NULL) munmap(memory->copies, memory->copied_bytes);
  free(memory->addresses);
  free(memory->places);
  free(memory->is_mapped);
}
