#pragma once

#include "kernels/ir/ir.h"
#include "kernels/target/target.h"

namespace llvm {
class Module;
}

namespace tiletune {

// Adds the kernel to the module as a function of the same name, in SSA form.
void Translate(const ir::Kernel& kernel, const Isa& isa, llvm::Module& module);

}  // namespace tiletune
