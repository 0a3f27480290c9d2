// What ARMv7 has no instruction for. LLVM would call a library, and a kernel imports nothing.
#pragma once

#include "kernels/llvm/narrow_types.h"

namespace llvm {
class Type;
}  // namespace llvm

namespace tiletune {

// Between reals and 64-bit integers.
llvm::Value* WideToReal(llvm::IRBuilderBase& b, Integers x, llvm::Type* real);
llvm::Value* RealToWide(llvm::IRBuilderBase& b, llvm::Value* x);

// For integers of any width.
llvm::Value* DivideWithoutInstruction(llvm::IRBuilderBase& b, Integers x, llvm::Value* divisor);

}  // namespace tiletune
