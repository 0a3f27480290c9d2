#include "kernels/llvm/wide_types.h"

#include <llvm/IR/IRBuilder.h>

namespace tiletune {
namespace {

using llvm::Value;

Value* NegateIf(llvm::IRBuilderBase& b, Value* condition, Value* x) {
  return b.CreateSelect(condition, b.CreateNeg(x), x);
}

// A bit of the quotient at each turn.
Value* LongDivision(llvm::IRBuilderBase& b, Value* x, Value* divisor) {
  llvm::Type* const type = x->getType();
  const unsigned bits = type->getScalarSizeInBits();
  llvm::BasicBlock* const before = b.GetInsertBlock();
  auto* const loop = llvm::BasicBlock::Create(b.getContext(), "divide", before->getParent());
  auto* const after = llvm::BasicBlock::Create(b.getContext(), "divided", before->getParent());
  b.CreateBr(loop);
  b.SetInsertPoint(loop);
  const auto carried = [&](Value* initial) {
    llvm::PHINode* const phi = b.CreatePHI(initial->getType(), 2);
    phi->addIncoming(initial, before);
    return phi;
  };
  llvm::PHINode* const turns = carried(b.getInt32(bits));
  // The dividend leaves at the top as the quotient enters at the bottom.
  llvm::PHINode* const digits = carried(x);
  llvm::PHINode* const rest = carried(llvm::Constant::getNullValue(type));
  Value* const longer = b.CreateOr(b.CreateShl(rest, 1), b.CreateLShr(digits, bits - 1));
  Value* const fits = b.CreateOr(b.CreateIsNeg(rest), b.CreateICmpUGE(longer, divisor));
  Value* const quotient = b.CreateOr(b.CreateShl(digits, 1), b.CreateZExt(fits, type));
  Value* const turns_left = b.CreateSub(turns, b.getInt32(1));
  digits->addIncoming(quotient, loop);
  rest->addIncoming(b.CreateSelect(fits, b.CreateSub(longer, divisor), longer), loop);
  turns->addIncoming(turns_left, loop);
  b.CreateCondBr(b.CreateIsNull(turns_left), after, loop);
  b.SetInsertPoint(after);
  return quotient;
}

}  // namespace

Value* WideToReal(llvm::IRBuilderBase& b, Integers x, llvm::Type* real) {
  llvm::Type* const words = real->getWithNewType(b.getInt32Ty());
  llvm::Type* const doubles = real->getWithNewType(b.getDoubleTy());
  Value* const upper = b.CreateTrunc(b.CreateLShr(x.value, 32), words);
  Value* const high =
      IsUnsigned(x.scalar) ? b.CreateUIToFP(upper, doubles) : b.CreateSIToFP(upper, doubles);
  Value* const low = b.CreateUIToFP(b.CreateTrunc(x.value, words), doubles);
  return b.CreateFPCast(
      b.CreateFAdd(b.CreateFMul(high, llvm::ConstantFP::get(doubles, 0x1p32)), low), real);
}

Value* RealToWide(llvm::IRBuilderBase& b, Value* x) {
  llvm::Type* const words = x->getType()->getWithNewType(b.getInt32Ty());
  llvm::Type* const doubles = words->getWithNewType(b.getDoubleTy());
  llvm::Type* const wide = words->getWithNewType(b.getInt64Ty());
  const auto times = [&](Value* y, double factor) {
    return b.CreateFMul(y, llvm::ConstantFP::get(doubles, factor));
  };
  Value* const size = b.CreateUnaryIntrinsic(llvm::Intrinsic::fabs, b.CreateFPCast(x, doubles));
  Value* const high = b.CreateFreeze(b.CreateFPToUI(times(size, 0x1p-32), words));
  Value* const low = b.CreateFreeze(
      b.CreateFPToUI(b.CreateFSub(size, times(b.CreateUIToFP(high, doubles), 0x1p32)), words));
  return NegateIf(b, b.CreateFCmpOLT(x, llvm::Constant::getNullValue(x->getType())),
                  b.CreateOr(b.CreateShl(b.CreateZExt(high, wide), 32), b.CreateZExt(low, wide)));
}

Value* DivideWithoutInstruction(llvm::IRBuilderBase& b, Integers x, Value* divisor) {
  if (IsUnsigned(x.scalar)) return LongDivision(b, x.value, divisor);
  const auto size = [&](Value* y) { return NegateIf(b, b.CreateIsNeg(y), y); };
  Value* const quotient = LongDivision(b, size(x.value), size(divisor));
  return NegateIf(b, b.CreateIsNeg(b.CreateXor(x.value, divisor)), quotient);
}

}  // namespace tiletune
