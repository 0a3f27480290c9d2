#include "kernels/llvm/narrow_types.h"

#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/IntrinsicsAArch64.h>
#include <llvm/IR/IntrinsicsARM.h>
#include <llvm/IR/IntrinsicsX86.h>

#include <array>
#include <bit>
#include <cmath>

#include "common/error.h"

namespace tiletune {
namespace {

namespace intrinsic = llvm::Intrinsic;
using llvm::IRBuilderBase;
using llvm::Value;

// A float has 13 more bits of fraction than a half, and this much more bias in its exponent.
constexpr int kExtraBits = 13;
constexpr uint32_t kExtraBias = (127 - 15) << 23;

constexpr uint32_t BitsOf(float x) { return std::bit_cast<uint32_t>(x); }

llvm::Type* LanesOf(Value* like, llvm::Type* scalar) {
  return like->getType()->getWithNewType(scalar);
}

int64_t LaneCount(Value* vector) {
  return llvm::cast<llvm::FixedVectorType>(vector->getType())->getNumElements();
}

// No float on the way is denormal: those are slow on x86, and flushed on ARMv7.
Value* HalfToFloatByBits(IRBuilderBase& b, Value* half) {
  llvm::Type* const words = LanesOf(half, b.getInt32Ty());
  llvm::Type* const floats = LanesOf(half, b.getFloatTy());
  const auto word = [&](uint32_t value) { return llvm::ConstantInt::get(words, value); };
  Value* const bits = b.CreateZExt(half, words);
  Value* const size = b.CreateAnd(bits, 0x7fff);
  Value* const normal = b.CreateAdd(b.CreateShl(size, kExtraBits), word(kExtraBias));
  Value* const denormal =
      b.CreateFMul(b.CreateSIToFP(size, floats), llvm::ConstantFP::get(floats, 0x1p-24));
  Value* result =
      b.CreateSelect(b.CreateICmpSLT(size, word(0x400)), b.CreateBitCast(denormal, words), normal);
  result = b.CreateOr(
      result, b.CreateSelect(b.CreateICmpSGT(size, word(0x7bff)), word(BitsOf(INFINITY)), word(0)));
  return b.CreateBitCast(b.CreateOr(result, b.CreateShl(b.CreateXor(bits, size), 16)), floats);
}

Value* FloatToHalfByBits(IRBuilderBase& b, Value* x) {
  llvm::Type* const words = LanesOf(x, b.getInt32Ty());
  const auto word = [&](uint32_t value) { return llvm::ConstantInt::get(words, value); };
  Value* const bits = b.CreateBitCast(x, words);
  Value* const size = b.CreateAnd(bits, 0x7fffffff);
  const auto is_below = [&](float limit) { return b.CreateICmpSLT(size, word(BitsOf(limit))); };
  // Just under half a step, and the last bit that is kept, carry a tie only into an even result.
  Value* const is_odd = b.CreateAnd(b.CreateLShr(size, kExtraBits), 1);
  Value* const normal =
      b.CreateLShr(b.CreateAdd(b.CreateAdd(size, word(0xfff - kExtraBias)), is_odd), kExtraBits);
  // The floats above 0.5 are as far apart as the denormal halves.
  Value* const above_half =
      b.CreateFAdd(b.CreateBitCast(size, x->getType()), llvm::ConstantFP::get(x->getType(), 0.5));
  Value* const denormal = b.CreateSub(b.CreateBitCast(above_half, words), word(BitsOf(0.5F)));
  Value* const beyond =
      b.CreateSelect(b.CreateICmpSGT(size, word(BitsOf(INFINITY))), word(0x7e00), word(0x7c00));
  Value* const result = b.CreateSelect(is_below(0x1p-14F), denormal,
                                       b.CreateSelect(is_below(0x1p16F), normal, beyond));
  return b.CreateTrunc(b.CreateOr(result, b.CreateLShr(b.CreateXor(bits, size), 16)),
                       LanesOf(x, b.getInt16Ty()));
}

// Of the forms for 4, 8 and 16 sums.
intrinsic::ID ByWidth(Value* sum, const std::array<intrinsic::ID, 3>& forms) {
  return forms.at(LaneCount(sum) / 8);
}

}  // namespace

Value* HalfToFloat(IRBuilderBase& b, const Isa& isa, Value* bits) {
  if (!isa.ConvertsHalves()) return HalfToFloatByBits(b, bits);
  if (isa.arch == "armv7") return b.CreateIntrinsic(intrinsic::arm_neon_vcvthf2fp, {}, {bits});
  return b.CreateFPExt(b.CreateBitCast(bits, LanesOf(bits, b.getHalfTy())),
                       LanesOf(bits, b.getFloatTy()));
}

Value* FloatToHalf(IRBuilderBase& b, const Isa& isa, Value* x) {
  if (!isa.ConvertsHalves()) return FloatToHalfByBits(b, x);
  if (isa.arch == "armv7") return b.CreateIntrinsic(intrinsic::arm_neon_vcvtfp2hf, {}, {x});
  return b.CreateBitCast(b.CreateFPTrunc(x, LanesOf(x, b.getHalfTy())), LanesOf(x, b.getInt16Ty()));
}

Value* EmitDot(IRBuilderBase& b, const Isa& isa, Integers x, Integers y, Value* sum) {
  llvm::Type* const words = sum->getType();
  const int64_t depth = LaneCount(x.value) / LaneCount(sum);
  const auto has_form = [&](std::string_view arch, ir::Scalar left, ir::Scalar right) {
    return isa.arch == arch && x.scalar == left && y.scalar == right && depth * SizeOf(left) == 4;
  };
  using enum ir::Scalar;
  if (has_form("x86_64", kU8, kI8)) {
    return b.CreateIntrinsic(
        ByWidth(sum, {intrinsic::x86_avx512_vpdpbusd_128, intrinsic::x86_avx512_vpdpbusd_256,
                      intrinsic::x86_avx512_vpdpbusd_512}),
        {}, {sum, b.CreateBitCast(x.value, words), b.CreateBitCast(y.value, words)});
  }
  if (has_form("x86_64", kI16, kI16)) {
    const intrinsic::ID pairs =
        ByWidth(sum, {intrinsic::x86_sse2_pmadd_wd, intrinsic::x86_avx2_pmadd_wd,
                      intrinsic::x86_avx512_pmaddw_d_512});
    return b.CreateAdd(sum, b.CreateIntrinsic(pairs, {}, {x.value, y.value}));
  }
  if (has_form("aarch64", kI8, kI8)) {
    // Only the last operand can be one lane of a register.
    return b.CreateIntrinsic(intrinsic::aarch64_neon_sdot, {words, x.value->getType()},
                             {sum, y.value, x.value});
  }
  Require(depth == 1, "the processor has no such dot product");
  const auto widen = [&](Integers v) { return b.CreateIntCast(v.value, words, v.scalar != kU8); };
  return b.CreateAdd(sum, b.CreateMul(widen(y), widen(x)));
}

Value* EmitMatrixDot(IRBuilderBase& b, Value* x, Value* y, Value* sum) {
  return b.CreateIntrinsic(intrinsic::aarch64_neon_smmla, {sum->getType(), x->getType()},
                           {sum, x, y});
}

}  // namespace tiletune
