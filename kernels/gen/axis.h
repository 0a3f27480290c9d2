// An extent cut into register tiles of at most two sizes. Only the size of a tile is a constant
// in the generated code, so a kernel of fixed extents has at most four tile bodies.
#pragma once

#include <functional>
#include <string>

#include "kernels/ir/builder.h"

namespace tiletune {

// `count` tiles of `size`, then `edge_count` of the smaller `edge_size`.
struct Axis {
  int64_t size = 1;
  int64_t count = 1;
  int64_t edge_size = 0;
  int64_t edge_count = 0;

  // Whole tiles, then one with what remains.
  static Axis WithRemainder(int64_t extent, int64_t size);

  // As many tiles as that, but differing in size by at most one, so that none is a sliver.
  static Axis Balanced(int64_t extent, int64_t size);

  int64_t tiles() const { return count + edge_count; }

  // Where a tile of either size starts.
  Expr Start(const Expr& index) const;
};

struct Range {
  Expr begin;
  Expr end;
};

struct Tile {
  Expr index;
  Expr start;
  int size;
  bool is_edge;
  // Where a run decides the edge, that is several small tiles with one index. This one starts so
  // far into it, and only so much of it exists.
  Expr within = 0;
  Expr live = size;
};

// Part `part` of [0, extent) cut evenly into `parts`.
Range Share(Builder& b, const std::string& name, const Expr& extent, const Expr& part,
            int64_t parts);

// `most` bounds the length of the range, so that a lone block needs no loop.
void ForBlocks(Builder& b, const std::string& name, const Range& range, int64_t most, int64_t block,
               const std::function<void(const Range&)>& body);

// `tiles` is a range of tile indices, and is not empty.
void ForTiles(Builder& b, const std::string& name, const Axis& axis, const Range& tiles,
              const std::function<void(const Tile&)>& body);

// Steps through `depth`, and calls `body` once more, with fewer values, if the end of K falls
// short of a step. `depth` starts at a multiple of the step, and ends at one or at `k_extent`.
// If that is not fixed, the last values are taken one by one.
void ForDepth(Builder& b, const Range& depth, const Size& k_extent, int64_t step,
              const std::function<void(const Expr& k, int values)>& body);

// The same, but all the whole steps are given to `whole` at once. There may be none.
void ForDepth(Builder& b, const Range& depth, const Size& k_extent, int64_t step,
              const std::function<void(const Range&)>& whole,
              const std::function<void(const Expr& k, int values)>& rest);

}  // namespace tiletune
