// What a user's shader asks of a GPU. A driver need not check: past a limit, anything can happen.
#pragma once

#include <array>
#include <string_view>

#include "kernels/gen/source.h"
#include "kernels/target/target.h"

namespace tiletune {

struct ShaderNeeds {
  // Of a workgroup.
  std::array<uint32_t, 3> size = {1, 1, 1};
  int64_t shared_bytes = 0;
  // Whether it calls length() on a buffer.
  bool reads_lengths = false;

  double threads() const { return 1.0 * size[0] * size[1] * size[2]; }
};

// Of a valid module.
ShaderNeeds ReadShaderNeeds(std::string_view module);

// Throws JobError if the source's module needs what the GPU lacks, or what a program cannot give.
void CheckShader(std::string_view module, const Source& source, const Target& target);

}  // namespace tiletune
