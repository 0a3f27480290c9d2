// What a user's shader asks of a GPU. A driver need not check: past a limit, anything can happen.
#pragma once

#include <array>
#include <set>
#include <string>
#include <string_view>

#include "kernels/gen/source.h"
#include "kernels/target/target.h"

namespace tiletune {

// What every Vulkan 1.1 GPU has, and so what any module for that version asks for.
inline constexpr uint32_t kBasicSubgroups = 1;

struct ShaderNeeds {
  // Of a workgroup.
  std::array<uint32_t, 3> size = {1, 1, 1};
  int64_t shared_bytes = 0;
  // The bindings on which it calls length().
  std::set<uint32_t> sized_bindings;
  // In Vulkan's spelling.
  std::set<std::string> features;
  // As VkSubgroupFeatureFlags.
  uint32_t subgroup_operations = 0;

  double threads() const { return 1.0 * size[0] * size[1] * size[2]; }
};

// Of a valid module.
ShaderNeeds ReadShaderNeeds(std::string_view module);

// Throws JobError if the source's module needs what the GPU lacks, or what a program cannot give.
void CheckShader(std::string_view module, const Source& source, const Target& target);

}  // namespace tiletune
