#pragma once

#include <string>
#include <string_view>

#include "proto/program_generated.h"

namespace tiletune {

using Program = fb::ProgramT;

inline constexpr std::string_view kGpuArch = "spirv";

// Throws InputError if an index, size or offset is out of range.
void Validate(const Program& program);

// What a buffer takes on a GPU.
inline uint64_t InWholeWords(uint64_t bytes) { return (bytes + 3) / 4 * 4; }

// Equal for programs that run the same code on the same buffers.
std::string HashOf(const Program& program);

}  // namespace tiletune
