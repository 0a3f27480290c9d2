// The CPU back end. None of LLVM's headers show through this one, for they are slow to compile.
#pragma once

#include <string>

#include "kernels/ir/ir.h"
#include "kernels/target/target.h"

namespace tiletune {

// These throw JobError with the compiler's or the linker's complaint.

// A kernel's image, as program.fbs describes it.
std::string CompileImage(const ir::Kernel& kernel, const Target& target);

std::string PrintLlvm(const ir::Kernel& kernel, const Target& target);
std::string PrintAssembly(const ir::Kernel& kernel, const Target& target);

// Of the library that is loaded.
std::string LlvmVersion();

}  // namespace tiletune
