// Where the codes, scales and zero points of a weight in blocks lie once it is packed, for a CPU
// and a GPU alike. A panel is `width` columns, and has a record for each block of K: the codes of
// all its columns, then their scales, then their zero points. So one row reads memory in one
// stream.
//
// A byte keeps the two nibbles that it arrived with, which are neighbours along K. So one mask
// gives the even values of a stretch of K, and one shift the odd ones, and it is the data that is
// put in that order.
#pragma once

#include <string>

#include "kernels/gen/plan.h"
#include "kernels/ops/matmul/params.h"

namespace tiletune {

struct BlockLayout {
  WeightFormat format;
  int64_t n = 1;
  int64_t blocks = 1;
  int64_t width = 1;
  // The words of one column that lie side by side.
  int group = 1;
  // Whether a byte has instead the nibbles of two columns, half a panel apart.
  bool pairs_columns = false;
  // Whether codes and zero points are stored less the middle code.
  bool is_signed = true;

  int words_in_block() const { return format.block_bytes() / 4; }

  // In bytes, within a record.
  int64_t scales_at() const { return width * format.block_bytes(); }
  int64_t zero_points_at() const;
  int64_t record_bytes() const;

  int64_t records() const { return CeilDiv(n, width) * blocks; }
  int64_t bytes() const { return records() * record_bytes(); }

  // A nibble that is taken in the top half of its byte saves a shift, and is 16 times too large.
  int Gain(int64_t column) const {
    return format.bits == 4 && (is_signed || (pairs_columns && column >= width / 2)) ? 16 : 1;
  }

  // Of each word of codes. To flip a code's top bit takes off the middle code.
  uint32_t flipped_bits() const {
    return !is_signed ? 0 : (format.bits == 4 ? 0x88888888 : 0x80808080);
  }

  // Within a record, unless columns are paired.
  template <typename Index>
  Index PlaceOfWord(const Index& column, int64_t word) const {
    return (column + word / group * width) * group + word % group;
  }
};

// What the set-up stage makes of the inputs, so that they can be packed with no device at hand.
// Columns beyond n repeat the last.
std::string PackBlocks(const BlockLayout& layout, const TensorByName& inputs);

// That stage. A CPU's has one thread.
Stage PackBlocksStage(const BlockLayout& layout, int64_t threads);

}  // namespace tiletune
