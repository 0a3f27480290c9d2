/* A program's shaders, compiled. That takes a driver long, so they serve any number of runners. */
#ifndef TILETUNE_PIPELINES_H
#define TILETUNE_PIPELINES_H

#include "agent/runtime/driver/gpu.h"

TT_BEGIN_C

/* With the two that every shader has, these fill the push constants that any GPU allows. */
enum { kTtMaxShaderSymbols = 30 };

/* As program.fbs describes them. */
typedef struct {
  uint32_t first_item;
  uint32_t pass;
  uint32_t symbols[kTtMaxShaderSymbols];
} TtPushConstants;

typedef struct {
  TtWord buffers;
  VkDescriptorSetLayout set_layout;
  VkPipelineLayout layout;
  VkPipeline pipeline;
} TtPipeline;

typedef struct {
  TtGpu* gpu;
  /* Null unless it was asked for. */
  VkPipelineCache cache;
  /* By kernel, and empty for one that is not a shader. */
  TtWord count;
  TtPipeline* at;
} TtPipelines;

/* What a driver made of the shaders before. It may be empty. */
typedef struct {
  void* data;
  size_t bytes;
} TtSavedPipelines;

/* The GPU meets the program's needs. Only with `saved` can they be saved again. */
TtPipelines* TtCompilePipelines(TtGpu* gpu, const TtProgram* program,
                                const TtSavedPipelines* saved);
void TtFreePipelines(TtPipelines* pipelines);

/* Empty if the driver gives nothing. Release the data with free. */
TtSavedPipelines TtSavePipelines(const TtPipelines* pipelines);

TT_END_C
#endif
