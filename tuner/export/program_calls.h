// LLVM IR that embeds a program's images byte for byte, and calls them as the runtime does.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "proto/program.h"

namespace tiletune {

// What the functions below call. A module needs it once.
std::string_view StepRunner();

// The inputs and the output, in the order of the C interface.
std::vector<std::string> OperandNames(const Program& program);

int64_t WorkspaceBytes(const Program& program);

// 0 if the weight is not packed ahead.
int64_t PackedWeightBytes(const Program& program);

// An internal `i32 name(operands..., workspace, pool)`.
std::string DefineCall(const std::string& name, const Program& program);

// An internal `void name(weight, packed)`.
std::string DefinePacking(const std::string& name, const Program& program);

}  // namespace tiletune
