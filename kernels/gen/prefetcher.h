// Prefetching the next block of an operand while this one is in use.
//
// Without it, the first tile to touch a block waits for memory and the others leave memory idle.
// So the tiles that sweep a block share out the fetching of the next, each at a steady pace. It
// loses where only a tile or two sweep each block, since the hardware then does as well for free.
// A block that is shorter than the others fetches only part of the next.
#pragma once

#include "kernels/ir/builder.h"

namespace tiletune {

// `runs` runs of `run` values, `stride` apart.
struct Region {
  Address start;
  int64_t runs;
  int64_t run;
  int64_t stride;
  // Of the cache that it is wanted in.
  int level = 2;
};

class Prefetcher {
 public:
  // For the tile that is `turn` of `turns`, each of which sums `depth` values from `first_k`.
  Prefetcher(Builder& b, const Region& region, const Expr& turn, int64_t turns, const Expr& first_k,
             int64_t depth);

  // Fetches what falls to these depth values.
  void Advance(Builder& b, const Expr& k, int values) const;

 private:
  Region region_;
  int64_t values_per_depth_;
  // How far into the region the tile would be at depth 0.
  Expr origin_;
};

}  // namespace tiletune
