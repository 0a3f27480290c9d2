// The register tile for data that stays in floats. Codes become floats as they are loaded, or else
// once for a whole strip, which is then a panel like any other.
#pragma once

#include "kernels/ops/matmul/blocks/block_schedule.h"
#include "kernels/ops/matmul/blocks/block_weights.h"
#include "kernels/ops/matmul/register_tile.h"

namespace tiletune {

// Into `strip.expanded`.
void ExpandToReals(Builder& b, const BlockTiling& t, const Strip& strip);

// `first` is the tile's first row.
TileSums MultiplyReals(Builder& b, const MatmulParams& w, const BlockTiling& t,
                       const Address& first, int rows, const Strip& strip,
                       std::span<const Prefetcher> prefetchers);

}  // namespace tiletune
