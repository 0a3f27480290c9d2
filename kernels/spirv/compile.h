// The GPU back end. Modules are SPIR-V 1.0 and need nothing that their Isa does not name, so
// that most run on any Vulkan device. No Vulkan library is involved.
#pragma once

#include <string>
#include <string_view>

#include "kernels/gen/source.h"

namespace tiletune {

// The bytes of a module that SPIRV-Tools has found valid for Vulkan 1.0.
// Throws JobError with the compiler's or the validator's complaint.
std::string CompileGlsl(const std::string& source);

// The same for a user's shader, which is for Vulkan 1.1 if it uses subgroups.
std::string CompileGlsl(const Source& source);

std::string DisassembleSpirv(std::string_view module);

}  // namespace tiletune
