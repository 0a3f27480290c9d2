// How a kernel reads a weight that is packed in blocks.
#pragma once

#include <optional>

#include "kernels/gen/axis.h"
#include "kernels/gen/epilogue.h"
#include "kernels/ops/matmul/blocks/block_layout.h"

namespace tiletune {

// A place in the packed weight. Each read is of `lanes` neighbouring columns, or words.
struct BlockWeights {
  // Binds it, once for each type that it holds.
  BlockWeights(Builder& b, const BlockLayout& of);

  // So many records further on.
  BlockWeights Record(Builder& b, const Expr& index) const;
  // The same record, with its codes so much deeper. That is a multiple of 16.
  BlockWeights Deeper(const Expr& depth) const;

  // The bytes that a dot product takes at that step of K, as words. Each is its code times its
  // gain.
  Expr Bytes(int step, const Expr& column, int lanes, Dialect dialect) const;

  // For floats: a word of each column, and one of its codes as an int32.
  Expr Words(int word, const Expr& column, int lanes) const;
  Expr Code(const Expr& of_words, int which) const;
  int codes_in_word() const { return 32 / layout.format.bits; }

  Expr Scales(const Expr& column, int lanes) const {
    return LoadWide(scales + column, lanes, lanes);
  }
  Expr ZeroPoints(const Expr& column, int lanes) const {
    return LoadWide(zero_points.value() + column, lanes, lanes);
  }

  BlockLayout layout;
  Address words;
  Address scales;
  std::optional<Address> zero_points;
};

// The weights that a CPU's row tiles sweep one after another.
struct Strip {
  // At the panel's first record.
  BlockWeights weights;
  int columns;
  Range blocks;
  // Where the operands for block 0 would be, if they are expanded.
  std::optional<Address> expanded;
};

// Calls `body` for each block in the range, with the values that it has: fewer at the end of K.
void ForEachBlock(Builder& b, const MatmulParams& w, const Range& blocks,
                  const std::function<void(const Expr& block, int values)>& body);

}  // namespace tiletune
