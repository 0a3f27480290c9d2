#pragma once

#include <vector>

#include "agent/runtime/gpu.h"
#include "common/error.h"
#include "proto/builds.h"

namespace tiletune {

// The driver's compiler turned a valid shader down.
class ShaderRefused : public JobError {
  using JobError::JobError;
};

// As program.fbs describes them.
struct PushConstants {
  uint32_t first_item;
  uint32_t pass;
  std::array<uint32_t, kMaxShaderSymbols> symbols;
};

struct GpuPipeline {
  uint32_t buffers = 0;
  Owned<VkDescriptorSetLayout> set_layout;
  Owned<VkPipelineLayout> layout;
  Owned<VkPipeline> pipeline;
};

// By kernel, and empty for one that is not a shader. They take a driver long to make, and serve any
// number of executables.
using GpuPipelines = std::vector<GpuPipeline>;

GpuAbilities AbilitiesOf(const PhysicalGpu& gpu);

// Throws InputError for a malformed program, and JobError, naming the limit, for one that this GPU
// cannot run.
GpuPipelines CompilePipelines(const Gpu& gpu, const Program& program);

}  // namespace tiletune
