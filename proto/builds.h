// Which builds of a model a machine can run, and which is the best. The runtime chooses by this,
// and so does the tuner for a machine that is far away.
#pragma once

#include <functional>
#include <optional>

#include "proto/model_package.h"

namespace tiletune {

struct GpuAbilities {
  std::string name;
  bool is_software = false;
  std::vector<std::string> features;
  // The most that a workgroup, a shader and a binding may have.
  uint64_t threads = 0;
  uint64_t shared_bytes = 0;
  uint64_t buffers = 0;
  uint64_t buffer_bytes = 0;
  // Of a binding's offset.
  uint64_t alignment = kGpuAlignment;
};

// A phrase such as "needs shaderFloat16, which Mali-G52 lacks", unless the GPU can run its part.
std::optional<std::string> FindLack(const Program& program, const GpuAbilities& gpu);

struct Host {
  std::string arch;
  std::function<bool(const std::string& feature)> has;
  uint32_t cores = 1;
  // Only asked for if a build needs one. Throws Error, with the reason, if there is none.
  std::function<GpuAbilities()> gpu;
};

enum class BuildKind : uint8_t { kAny, kCpu, kGpu };

// Those of the kind that can run, the best first: a GPU's unless that is software, and then a CPU's
// that uses more of its instructions, and then more of its cores. Of equals, the earlier. Throws
// InputError, with each one's reason, if there is none.
std::vector<PackagedModel> RankBuilds(std::vector<PackagedModel> builds, const Host& host,
                                      BuildKind kind);

}  // namespace tiletune
