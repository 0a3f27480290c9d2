// The parts of a kernel's file that make macros, or are expressions of them. All of these throw
// InputError.
#pragma once

#include "kernels/ops/custom/definition.h"
#include "tuner/api/custom/toml.h"

namespace tiletune::api {

// The entry's key, which must be a name in C.
std::string ReadName(const Toml& entry);
bool IsCName(std::string_view text);

std::vector<Macro> ReadDefines(const Toml& file);

// A whole number, or an expression of the defines.
int64_t ReadNumber(const Toml& value, std::span<const Macro> defines, int64_t least, int64_t most);

// Fills in the knobs, constraints, workgroups and default of one that has its defines and entry.
void ReadSpace(const Toml& file, CustomDefinition& definition);

}  // namespace tiletune::api
