#include "kernels/llvm/narrow_types.h"

#include <llvm/Analysis/VectorUtils.h>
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

Value* AsBfloat16(IRBuilderBase& b, Value* bits) {
  return b.CreateBitCast(bits, LanesOf(bits, b.getBFloatTy()));
}

Value* Lanes(IRBuilderBase& b, Value* x, int first, int step, int64_t count) {
  return b.CreateShuffleVector(x, llvm::createStrideMask(first, step, count));
}

Value* DotOfBfloat16(IRBuilderBase& b, const Isa& isa, Value* x, Value* y, Value* sum) {
  x = AsBfloat16(b, x);
  y = AsBfloat16(b, y);
  if (isa.arch == "x86_64")
    return b.CreateIntrinsic(intrinsic::x86_avx512bf16_dpbf16ps_512, {}, {sum, y, x});
  return b.CreateIntrinsic(intrinsic::aarch64_neon_bfdot, {sum->getType(), x->getType()},
                           {sum, y, x});
}

// The sums of two neighbouring products of bytes, in 16 bits. x is signed.
Value* DotOfPairs(IRBuilderBase& b, const Isa& isa, Value* x, Integers y) {
  const int64_t bytes = LaneCount(x);
  if (!isa.Has("avx2")) {
    llvm::Type* const wide = LanesOf(x, b.getInt16Ty());
    Value* const products = b.CreateMul(
        b.CreateSExt(x, wide), b.CreateIntCast(y.value, wide, y.scalar != ir::Scalar::kU8));
    return b.CreateAdd(Lanes(b, products, 0, 2, bytes / 2), Lanes(b, products, 1, 2, bytes / 2));
  }
  // pmaddubsw takes one side unsigned, so the other gets its sign.
  if (y.scalar == ir::Scalar::kI8) {
    x = bytes == 32 ? b.CreateIntrinsic(intrinsic::x86_avx2_psign_b, {}, {x, y.value})
                    : b.CreateSelect(b.CreateIsNeg(y.value), b.CreateNeg(x), x);
    y.value = b.CreateBinaryIntrinsic(intrinsic::abs, y.value, b.getFalse());
  }
  return b.CreateIntrinsic(
      bytes == 32 ? intrinsic::x86_avx2_pmadd_ub_sw : intrinsic::x86_avx512_pmaddubs_w_512, {},
      {y.value, x});
}

// With no instruction of its own. The sums may have 16 bits.
Value* DotByPairs(IRBuilderBase& b, const Isa& isa, Value* x, Integers y, Value* sum) {
  Value* const pairs = DotOfPairs(b, isa, x, y);
  if (pairs->getType() == sum->getType()) return b.CreateAdd(sum, pairs);
  if (isa.arch == "x86_64") {
    return EmitDot(b, isa, {pairs, ir::Scalar::kI16},
                   {llvm::ConstantInt::get(pairs->getType(), 1), ir::Scalar::kI16}, sum);
  }
  if (isa.arch == "aarch64") {
    return b.CreateAdd(sum, b.CreateIntrinsic(intrinsic::aarch64_neon_saddlp,
                                              {sum->getType(), pairs->getType()}, {pairs}));
  }
  const auto every_other = [&](int first) {
    return b.CreateSExt(Lanes(b, pairs, first, 2, LaneCount(sum)), sum->getType());
  };
  return b.CreateAdd(sum, b.CreateAdd(every_other(0), every_other(1)));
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

Value* Bfloat16ToFloat(IRBuilderBase& b, Value* bits) {
  Value* const words = b.CreateZExt(bits, LanesOf(bits, b.getInt32Ty()));
  return b.CreateBitCast(b.CreateShl(words, 16), LanesOf(bits, b.getFloatTy()));
}

Value* FloatToBfloat16(IRBuilderBase& b, const Isa& isa, Value* x) {
  llvm::Type* const narrow = LanesOf(x, b.getInt16Ty());
  const int64_t lanes = x->getType()->isVectorTy() ? LaneCount(x) : 1;
  if (isa.Has("avx512bf16") && lanes == 32) {
    return b.CreateBitCast(b.CreateIntrinsic(intrinsic::x86_avx512bf16_cvtne2ps2bf16_512, {},
                                             {Lanes(b, x, 16, 1, 16), Lanes(b, x, 0, 1, 16)}),
                           narrow);
  }
  if (isa.Has("bf16"))
    return b.CreateBitCast(b.CreateFPTrunc(x, LanesOf(x, b.getBFloatTy())), narrow);
  llvm::Type* const words = LanesOf(x, b.getInt32Ty());
  const auto word = [&](uint32_t value) { return llvm::ConstantInt::get(words, value); };
  Value* const bits = b.CreateBitCast(x, words);
  // Just under half a step, and the last bit that is kept, carry a tie only into an even result.
  Value* const rounded =
      b.CreateAdd(b.CreateAdd(bits, word(0x7fff)), b.CreateAnd(b.CreateLShr(bits, 16), 1));
  Value* const kept = b.CreateSelect(b.CreateFCmpUNO(x, x), word(BitsOf(NAN)), rounded);
  return b.CreateTrunc(b.CreateLShr(kept, 16), narrow);
}

Value* EmitDot(IRBuilderBase& b, const Isa& isa, Integers x, Integers y, Value* sum) {
  if (x.scalar == ir::Scalar::kBf16) return DotOfBfloat16(b, isa, x.value, y.value, sum);
  llvm::Type* const words = sum->getType();
  const int64_t depth = LaneCount(x.value) / LaneCount(sum);
  const auto has_form = [&](std::string_view arch, ir::Scalar left, ir::Scalar right) {
    return isa.arch == arch && x.scalar == left && y.scalar == right && depth * SizeOf(left) == 4;
  };
  using enum ir::Scalar;
  if (has_form("x86_64", kI8, kU8) && (isa.Has("avx512vnni") || isa.Has("avxvnni")))
    return EmitDot(b, isa, y, x, sum);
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
  if (has_form("aarch64", kI8, kI8) && isa.HasByteDots()) {
    // Only the last operand can be one lane of a register.
    return b.CreateIntrinsic(intrinsic::aarch64_neon_sdot, {words, x.value->getType()},
                             {sum, y.value, x.value});
  }
  if (x.scalar == kI8 && depth > 1) return DotByPairs(b, isa, x.value, y, sum);
  Require(depth == 1, "the processor has no such dot product");
  const auto widen = [&](Integers v) { return b.CreateIntCast(v.value, words, v.scalar != kU8); };
  return b.CreateAdd(sum, b.CreateMul(widen(y), widen(x)));
}

Value* EmitMatrixDot(IRBuilderBase& b, Value* x, Value* y, Value* sum) {
  if (sum->getType()->isFPOrFPVectorTy()) {
    return b.CreateIntrinsic(intrinsic::aarch64_neon_bfmmla, {},
                             {sum, AsBfloat16(b, x), AsBfloat16(b, y)});
  }
  return b.CreateIntrinsic(intrinsic::aarch64_neon_smmla, {sum->getType(), x->getType()},
                           {sum, x, y});
}

Value* EmitPermute(IRBuilderBase& b, const Isa& isa, Value* bytes, Value* lanes) {
  if (isa.arch == "aarch64")
    return b.CreateIntrinsic(intrinsic::aarch64_neon_tbl1, {lanes->getType()}, {bytes, lanes});
  if (isa.arch == "armv7") {
    const auto half = [&](Value* x, unsigned first) {
      return b.CreateShuffleVector(x, llvm::createSequentialMask(first, 8, 0));
    };
    const auto permute = [&](unsigned first) {
      return b.CreateIntrinsic(intrinsic::arm_neon_vtbl2, {},
                               {half(bytes, 0), half(bytes, 8), half(lanes, first)});
    };
    return llvm::concatenateVectors(b, {permute(0), permute(8)});
  }
  // Each 16 lanes choose among their own 16 bytes.
  const int64_t groups = LaneCount(lanes) / 16;
  const intrinsic::ID shuffle = groups == 1   ? intrinsic::x86_ssse3_pshuf_b_128
                                : groups == 2 ? intrinsic::x86_avx2_pshuf_b
                                              : intrinsic::x86_avx512_pshuf_b_512;
  Value* const all =
      groups == 1 ? bytes : llvm::concatenateVectors(b, std::vector<Value*>(groups, bytes));
  return b.CreateIntrinsic(shuffle, {}, {all, lanes});
}

}  // namespace tiletune
