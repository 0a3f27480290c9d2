// The instructions for narrow types, each beside what stands in for it where it is lacking.
#pragma once

#include "kernels/ir/ir.h"
#include "kernels/target/isa.h"

namespace llvm {
class IRBuilderBase;
class Value;
}  // namespace llvm

namespace tiletune {

// A half may be given as a 16-bit integer, and comes back as one.
llvm::Value* HalfToFloat(llvm::IRBuilderBase& b, const Isa& isa, llvm::Value* bits);
llvm::Value* FloatToHalf(llvm::IRBuilderBase& b, const Isa& isa, llvm::Value* x);

// A bfloat16 is always such an integer.
llvm::Value* Bfloat16ToFloat(llvm::IRBuilderBase& b, llvm::Value* bits);
llvm::Value* FloatToBfloat16(llvm::IRBuilderBase& b, const Isa& isa, llvm::Value* x);

// An integer vector with its sign, which LLVM's types do not keep.
struct Integers {
  llvm::Value* value;
  ir::Scalar scalar;
};

// Op::kDot and Op::kMatrixDot.
llvm::Value* EmitDot(llvm::IRBuilderBase& b, const Isa& isa, Integers x, Integers y,
                     llvm::Value* sum);
llvm::Value* EmitMatrixDot(llvm::IRBuilderBase& b, llvm::Value* x, llvm::Value* y,
                           llvm::Value* sum);

llvm::Value* EmitPermute(llvm::IRBuilderBase& b, const Isa& isa, llvm::Value* bytes,
                         llvm::Value* lanes);

}  // namespace tiletune
