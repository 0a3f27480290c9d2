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

constexpr MicroKernelKind WithAssembly(MicroKernelKind kind, std::string_view first,
                                       std::string_view second = "") {
  kind.by_lane_assembly = {first, second};
  return kind;
}

constexpr std::string_view kSdot = "sdot v{}.4s, v{}.16b, v{}.4b[{}]";

// The first that suits is taken. x86's pmaddubsw would be twice as fast as pmaddwd, but it
// saturates.
// clang-format off
constexpr std::array kMicroKernels = std::to_array<MicroKernelKind>({
    {"x86_64",  "avx512bf16",    kBf16, kBf16, kF32, 2, kFused,  Dot},  // vdpbf16ps
    {"aarch64", "bf16",          kBf16, kBf16, kF32, 2, kByLane, Dot, ir::MatrixDot},  // bfmmla

    WithAssembly(
    {"aarch64", "fullfp16",      kF16, kF16, kF16, 1, kByLane,   Fma, nullptr, 2},
    "fmla v{}.8h, v{}.8h, v{}.h[{}]"),
    {"spirv",   "shaderFloat16", kF16, kF16, kF16, 1, kSeparate, Fma},

    {"x86_64",  "fma",           kF32, kF32, kF32, 1, kFused,    Fma},  // vfmadd
    WithAssembly(
    {"aarch64", "",              kF32, kF32, kF32, 1, kByLane,   Fma},
    "fmla v{}.4s, v{}.4s, v{}.s[{}]"),
    {"armv7",   "vfp4",          kF32, kF32, kF32, 1, kFused,    Fma},  // vfma
    {"armv7",   "neon",          kF32, kF32, kF32, 1, kByLane,   Fma},  // vmla
    {"",        "",              kF32, kF32, kF32, 1, kSeparate, Fma},

    {"x86_64",  "avx512vnni",    kU8,  kI8,  kI32, 4, kFused,    Dot},  // vpdpbusd
    {"x86_64",  "avxvnni",       kU8,  kI8,  kI32, 4, kFused,    Dot},
    {"x86_64",  "",              kI16, kI16, kI32, 2, kSeparate, Dot},  // pmaddwd
    WithAssembly(
    {"aarch64", "i8mm",          kI8,  kI8,  kI32, 4, kByLane,   Dot, ir::MatrixDot}, kSdot),  // smmla
    WithAssembly(
    {"aarch64", "dotprod",       kI8,  kI8,  kI32, 4, kByLane,   Dot}, kSdot),
    // A core with SME has dot products, though --isa need not name them.
    WithAssembly(
    {"aarch64", "sme",           kI8,  kI8,  kI32, 4, kByLane,   Dot}, kSdot),
    // One load and one widening of weights serve both smlal and smlal2.
    WithAssembly(
    {"aarch64", "",              kI16, kI16, kI32, 1, kByLane,   Dot, nullptr, 2, 2},
    "smlal v{}.4s, v{}.4h, v{}.h[{}]", "smlal2 v{}.4s, v{}.8h, v{}.h[{}]"),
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

constexpr std::array kStreamingKernels = std::to_array<StreamingKernel>({
    {"sme",  kF32, 1, "fmopa"},
    {"sme",  kF16, 2, "fmopa"},
    {"sme",  kI8,  4, "smopa"},
    {"sme2", kF32, 1, "fmopa", "fmla"},
    {"sme2", kF16, 2, "fmopa", "fdot"},
    {"sme2", kI8,  4, "smopa", "sdot"},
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

// An instruction set is narrowed to the types that these take.
const StreamingKernel* StreamingKernelFor(const DType& dtype, const Isa& isa,
                                          std::string_view feature) {
  if (!isa.Has(feature) || !Narrow(isa, dtype).Has(feature)) return nullptr;
  for (const StreamingKernel& kernel : kStreamingKernels) {
    if (kernel.feature == feature && kernel.operand == ir::ScalarOf(dtype.weight.element))
      return &kernel;
  }
  return nullptr;
}

}  // namespace tiletune
