/* A storage buffer in the GPU's own memory. Where that is also the host's, it is mapped; otherwise
 * bytes travel through a staging buffer. Everything here waits. */
#ifndef TILETUNE_GPU_BUFFER_H
#define TILETUNE_GPU_BUFFER_H

#include "agent/runtime/driver/gpu.h"

TT_BEGIN_C

typedef struct TtGpuBuffer TtGpuBuffer;

TtGpuBuffer* TtMakeGpuBuffer(TtGpu* gpu, size_t bytes);
void TtFreeGpuBuffer(TtGpuBuffer* buffer);

VkBuffer TtHandleOf(const TtGpuBuffer* buffer);

bool TtWriteGpuBuffer(TtGpuBuffer* buffer, size_t offset, const void* from, size_t bytes);
bool TtReadGpuBuffer(TtGpuBuffer* buffer, size_t offset, void* to, size_t bytes);

/* The offset and the size are multiples of 4. */
bool TtFillGpuBuffer(TtGpuBuffer* buffer, size_t offset, size_t bytes, uint32_t word);

/* The staging buffer is otherwise kept for the next transfer. */
void TtDropStaging(TtGpuBuffer* buffer);

/* Shaders access whole words. */
static inline size_t TtInWholeWords(size_t bytes) { return (bytes + 3) / 4 * 4; }

TT_END_C
#endif
