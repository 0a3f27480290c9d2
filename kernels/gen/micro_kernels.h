// A micro-kernel is the instruction with which a register tile, of mr rows by nr columns,
// multiplies one dtype on one kind of processor. It is all that the generators know of either.
#pragma once

#include <array>
#include <string_view>

#include "kernels/ir/builder.h"
#include "kernels/target/isa.h"

namespace tiletune {

using MultiplyAdd = Expr (*)(const Expr& data, const Expr& weight, const Expr& sum);

enum class Form : uint8_t {
  // The product needs a register of its own.
  kSeparate,
  kFused,
  // It can also take its data from one lane of a register, which saves a broadcast.
  kByLane,
};

// A row of the table.
struct MicroKernelKind {
  // Empty for any.
  std::string_view arch;
  std::string_view feature;

  // As the instruction takes them.
  ir::Scalar data = ir::Scalar::kF32;
  ir::Scalar weight = ir::Scalar::kF32;
  ir::Scalar sum = ir::Scalar::kF32;
  // The depth values that each sum takes at once: kr.
  int depth = 1;
  Form form = Form::kSeparate;
  MultiplyAdd multiply_add = ir::Fma;
  // Where a column has two lanes, this takes two rows at once.
  MultiplyAdd multiply_add_row_pair = nullptr;

  // The sums in a vector, for each float that a register holds, and the registers that those take.
  int sums_per_float = 1;
  int registers_per_sum = 1;
  // Then `data` is whichever kind of byte is stored.
  bool takes_either_sign = false;
  // Its sums of pairs have 16 bits, which hold a few steps of 4-bit weights before they are
  // widened.
  bool is_for_nibbles = false;
  // For an in-order core's loop, one for each register of a sum. They are formats of the numbers of
  // the sum's register, the weight's, the data's, and the data's lane.
  std::array<std::string_view, 2> by_lane_assembly;
};

struct MicroKernel : MicroKernelKind {
  // Sums in a vector, and the device's vector registers.
  int lanes = 1;
  int registers = 0;

  // Data that is stored otherwise is converted a block at a time, and weights as they are loaded.
  ir::Scalar stored_data = ir::Scalar::kF32;
  ir::Scalar stored_weight = ir::Scalar::kF32;
  // Before it is packed. Where that differs, data is rounded to the weight's stored type too.
  ir::Scalar given_weight = stored_weight;

  bool is_fused() const { return form != Form::kSeparate; }
  bool by_lane() const { return form == Form::kByLane; }
  bool can_pair_rows() const { return multiply_add_row_pair != nullptr; }
  bool rounds() const { return given_weight != stored_weight; }
  bool converts_data() const { return data != stored_data || (rounds() && data != stored_weight); }
  bool converts_weight() const { return weight != stored_weight; }

  // Bytes have no room to be centred, so the zero point times each column's sum is taken off later.
  bool needs_column_sums() const { return SizeOf(data) == 1; }

  // Data or weights in a vector.
  int values() const { return lanes * depth; }
};

// Floats stand in for sums of halves where there is none for those.
MicroKernel MicroKernelFor(const DType& dtype, const Isa& isa);

// A row of the table for Arm's matrix unit. Data and weights have one type, and sums 32 bits.
struct StreamingKernel {
  std::string_view feature;
  ir::Scalar operand;
  // The depth values that each sum takes at once, which fill a word.
  int depth;
  std::string_view outer_product;
  // Of one row by four vectors of columns.
  std::string_view multi_vector_product;

  bool has_multi_vectors() const { return !multi_vector_product.empty(); }
};

// Null if the instruction set has none of that feature for the type.
const StreamingKernel* StreamingKernelFor(const DType& dtype, const Isa& isa,
                                          std::string_view feature);

}  // namespace tiletune
