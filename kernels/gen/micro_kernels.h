// How a device multiplies one dtype. This is all that the generators know of types and
// instructions.
//
//   dtype        instruction          data                  weight     depth
//   f32          fma                  as it is              as it is   1
//   f16w, i8w    fma                  as it is              to f32     1
//   f16          fma                  to f32                to f32     1
//   acc=f16      fmla on halves       as it is              as it is   1
//   i8, u8       vpdpbusd             to unsigned           as it is   4
//                sdot, smmla          to signed             as it is   4
//                pmaddwd              to i16, less its zero to i16     2
//                smlal, vmlal         to i16, less its zero to i16     1
//                a GPU's dot          as it is              as it is   4
//
// x86's pmaddubsw would be twice as fast as pmaddwd, but it saturates.
#pragma once

#include "kernels/ir/expr.h"
#include "kernels/workload/isa.h"

namespace tiletune {

struct MicroKernel {
  // As the instruction takes them.
  ir::Scalar data = ir::Scalar::kF32;
  ir::Scalar weight = ir::Scalar::kF32;
  ir::Scalar sum = ir::Scalar::kF32;
  // Sums in a vector, and the depth values that each takes at once.
  int lanes = 1;
  int depth = 1;
  // The device's vector registers, and how many a vector of sums takes.
  int registers = 0;
  int registers_per_sum = 1;
  // It can take its data from one lane of a register.
  bool by_lane = false;
  // Otherwise the product needs a register of its own.
  bool is_fused = false;
  // Where a column has two lanes, it can take two rows at once.
  bool can_pair_rows = false;

  // Data that is stored otherwise is converted a block at a time, and weights as they are loaded.
  ir::Scalar stored_data = ir::Scalar::kF32;
  ir::Scalar stored_weight = ir::Scalar::kF32;

  bool converts_data() const { return data != stored_data; }
  bool converts_weight() const { return weight != stored_weight; }

  // Bytes have no room to be centred, so the zero point times each column's sum is taken off later.
  bool needs_column_sums() const { return SizeOf(data) == 1; }

  // Data or weights in a vector.
  int values() const { return lanes * depth; }
};

MicroKernel MicroKernelFor(const DType& dtype, const Isa& isa);

}  // namespace tiletune
