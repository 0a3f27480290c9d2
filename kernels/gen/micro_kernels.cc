#include "kernels/gen/micro_kernels.h"

#include <array>
#include <span>

#include "common/error.h"

namespace tiletune {
namespace {

using enum ir::Scalar;
using enum Form;
using ir::Dot;
using ir::Fma;

// The first that suits is taken. x86's pmaddubsw would be twice as fast as pmaddwd, but it
// saturates.
// clang-format off
constexpr std::array kMicroKernels = std::to_array<MicroKernelKind>({
    {"x86_64",  "avx512bf16",    kBf16, kBf16, kF32, 2, kFused,  Dot},  // vdpbf16ps
    {"aarch64", "bf16",          kBf16, kBf16, kF32, 2, kByLane, Dot, ir::MatrixDot},  // bfmmla

    {"aarch64", "fullfp16",      kF16, kF16, kF16, 1, kByLane,   Fma, nullptr, 2},  // fmla
    {"spirv",   "shaderFloat16", kF16, kF16, kF16, 1, kSeparate, Fma},

    {"x86_64",  "fma",           kF32, kF32, kF32, 1, kFused,    Fma},  // vfmadd
    {"aarch64", "",              kF32, kF32, kF32, 1, kByLane,   Fma},  // fmla
    {"armv7",   "vfp4",          kF32, kF32, kF32, 1, kFused,    Fma},  // vfma
    {"armv7",   "neon",          kF32, kF32, kF32, 1, kByLane,   Fma},  // vmla
    {"",        "",              kF32, kF32, kF32, 1, kSeparate, Fma},

    {"x86_64",  "avx512vnni",    kU8,  kI8,  kI32, 4, kFused,    Dot},  // vpdpbusd
    {"x86_64",  "avxvnni",       kU8,  kI8,  kI32, 4, kFused,    Dot},
    {"x86_64",  "",              kI16, kI16, kI32, 2, kSeparate, Dot},  // pmaddwd
    {"aarch64", "i8mm",          kI8,  kI8,  kI32, 4, kByLane,   Dot, ir::MatrixDot},  // smmla
    {"aarch64", "dotprod",       kI8,  kI8,  kI32, 4, kByLane,   Dot},  // sdot
    // One load and one widening of weights serve both smlal and smlal2.
    {"aarch64", "",              kI16, kI16, kI32, 1, kByLane,   Dot, nullptr, 2, 2},
    {"armv7",   "neon",          kI16, kI16, kI32, 1, kByLane,   Dot},  // vmlal
    {"spirv",   "",              kI8,  kI8,  kI32, 4, kSeparate, Dot, nullptr, 1, 1, true},
    {"",        "",              kI16, kI16, kI32, 1, kSeparate, Dot},
});

// For data that is quantised by block. It is never -128, and a nibble is small, so pmaddubsw does
// not saturate here.
constexpr std::array kBlockMicroKernels = std::to_array<MicroKernelKind>({
    {"x86_64",  "avx512vnni",    kI8,  kU8,  kI32, 4, kFused,    Dot},
    {"x86_64",  "avxvnni",       kI8,  kU8,  kI32, 4, kFused,    Dot},
    {.arch = "x86_64", .feature = "avx2", .data = kI8, .weight = kU8, .sum = kI32, .depth = 4,
     .multiply_add = Dot, .is_for_nibbles = true},
    {"aarch64", "i8mm",          kI8,  kI8,  kI32, 4, kByLane,   Dot, ir::MatrixDot},
    {"aarch64", "dotprod",       kI8,  kI8,  kI32, 4, kByLane,   Dot},
    {"",        "",              kI8,  kI8,  kI32, 4, kSeparate, Dot},
});
// clang-format on

bool Suits(const MicroKernelKind& kind, const DType& dtype) {
  if (dtype.quantises_data) return !kind.is_for_nibbles || dtype.weight.bits == 4;
  if (kind.data == kBf16) return dtype.is_bfloat16();
  return kind.sum == ir::ScalarOf(dtype.sum) || (kind.sum == kF32 && dtype.sum == Element::kF16);
}

}  // namespace

MicroKernel MicroKernelFor(const DType& dtype, const Isa& isa) {
  using Kinds = std::span<const MicroKernelKind>;
  for (const MicroKernelKind& kind :
       dtype.quantises_data ? Kinds(kBlockMicroKernels) : Kinds(kMicroKernels)) {
    if (!Suits(kind, dtype)) continue;
    if (!kind.arch.empty() && kind.arch != isa.arch) continue;
    if (!kind.feature.empty() && !isa.Has(kind.feature)) continue;
    MicroKernel m{kind, isa.lanes * kind.sums_per_float, isa.registers, ir::ScalarOf(dtype.data),
                  ir::ScalarOf(dtype.weight.element)};
    if (dtype.is_bfloat16()) m.stored_weight = kBf16;
    // Blocks are unpacked by code of their own.
    if (dtype.has_blocks()) m.stored_weight = m.given_weight = m.weight;
    if (m.takes_either_sign) m.data = m.stored_data;
    return m;
  }
  ReportBug("no micro-kernel has such sums");
}

}  // namespace tiletune
