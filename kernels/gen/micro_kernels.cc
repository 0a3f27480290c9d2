#include "kernels/gen/micro_kernels.h"

namespace tiletune {

MicroKernel MicroKernelFor(const DType& dtype, const Isa& isa) {
  using enum ir::Scalar;
  const bool is_gpu = isa.arch == "spirv";
  MicroKernel m{.lanes = isa.lanes,
                .registers = isa.registers,
                .by_lane = isa.multiplies_by_lane,
                .is_fused = isa.has_fma || isa.multiplies_by_lane,
                .stored_data = ir::ScalarOf(dtype.data),
                .stored_weight = ir::ScalarOf(dtype.weight)};
  if (dtype.sum == Element::kF16 && isa.multiplies_halves) {
    m.data = m.weight = m.sum = kF16;
    m.lanes *= is_gpu ? 1 : 2;
  }
  if (!dtype.is_integer()) return m;

  const bool is_x86 = isa.arch == "x86_64";
  m.sum = kI32;
  m.data = m.weight = kI16;
  if (is_gpu) {
    m.data = m.stored_data;
    m.weight = kI8;
    m.depth = 4;
  } else if (isa.has_dot) {
    m.data = is_x86 ? kU8 : kI8;
    m.weight = kI8;
    m.depth = 4;
    m.can_pair_rows = isa.has_matrix_dot;
  } else if (is_x86) {
    m.depth = 2;
    m.is_fused = false;
  } else if (isa.arch == "aarch64") {
    // One load and one widening of weights then serve two multiplies.
    m.lanes *= 2;
    m.registers_per_sum = 2;
  } else {
    // Unlike that of floats, NEON's multiply of integers can always take a lane.
    m.by_lane = m.is_fused = isa.Has("neon");
  }
  return m;
}

}  // namespace tiletune
