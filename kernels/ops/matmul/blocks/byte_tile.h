// The register tile for data that is quantised: each block is summed in integers, and then scaled
// and added to a total in floats.
#pragma once

#include "kernels/ops/matmul/blocks/block_schedule.h"
#include "kernels/ops/matmul/blocks/block_weights.h"
#include "kernels/ops/matmul/register_tile.h"

namespace tiletune {

// The rows of one tile, once they are quantised. Each block has a record of words: the rows'
// scales, their corrections, and their codes. Where a vector of sums has two rows, each of the
// first two is there twice, and the codes of two rows take turns in eights.
class QuantisedRows {
 public:
  QuantisedRows(const BlockTiling& tiling, Address start) : t_(tiling), start_(std::move(start)) {}

  static int64_t WordsOfTile(const BlockTiling& tiling);

  // From one row of floats.
  void Fill(Builder& b, const MatmulParams& w, const Expr& row, const Address& data) const;

  Address Record(const Expr& block) const;

 private:
  const BlockTiling& t_;
  Address start_;
};

// Into `strip.expanded`, as the bytes that the dot products take.
void ExpandToBytes(Builder& b, const BlockTiling& t, const Strip& strip);

TileSums MultiplyBytes(Builder& b, const BlockTiling& t, const QuantisedRows& data, int rows,
                       const Strip& strip, std::span<const Prefetcher> prefetchers);

}  // namespace tiletune
