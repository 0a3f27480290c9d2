#include "kernels/gen/axis.h"

#include <algorithm>

#include "common/arithmetic.h"

namespace tiletune {

Axis Axis::WithRemainder(int64_t extent, int64_t size) {
  size = std::min(size, extent);
  return {size, extent / size, extent % size, extent % size == 0 ? 0 : 1};
}

Axis Axis::Balanced(int64_t extent, int64_t size) {
  const int64_t tiles = CeilDiv(extent, size);
  size = CeilDiv(extent, tiles);
  const int64_t short_tiles = tiles * size - extent;
  return {size, tiles - short_tiles, short_tiles == 0 ? 0 : size - 1, short_tiles};
}

Expr Axis::Start(const Expr& index) const {
  if (edge_count <= 1) return index * size;
  return index * edge_size + Min(index, count) * (size - edge_size);
}

Range Share(Builder& b, const std::string& name, const Expr& extent, const Expr& part,
            int64_t parts) {
  return {b.Let(name + "_begin", part * extent / parts),
          b.Let(name + "_end", (part + 1) * extent / parts)};
}

void ForBlocks(Builder& b, const std::string& name, const Range& range, int64_t most, int64_t block,
               const std::function<void(const Range&)>& body) {
  if (block >= most) {
    body(range);
    return;
  }
  b.For(name, range.begin, range.end, block, [&](const Expr& begin) {
    body({begin, b.Let(name + "_end", Min(begin + block, range.end))});
  });
}

void ForTiles(Builder& b, const std::string& name, const Axis& axis, const Range& tiles,
              const std::function<void(const Tile&)>& body) {
  const Expr whole_end = axis.edge_count == 0 ? tiles.end : Min(tiles.end, axis.count);
  b.For(name, tiles.begin, whole_end, 1, [&](const Expr& index) {
    body({index, index * axis.size, static_cast<int>(axis.size), false});
  });

  const auto edge = [&](const Expr& index) {
    const Expr start = (index - axis.count) * axis.edge_size + axis.count * axis.size;
    body({index, start, static_cast<int>(axis.edge_size), true});
  };
  if (axis.edge_count == 1) b.If(axis.count < tiles.end, [&] { edge(axis.count); });
  if (axis.edge_count > 1) b.For(name, Max(tiles.begin, axis.count), tiles.end, 1, edge);
}

void ForDepth(Builder& b, const Range& depth, const Size& k_extent, int64_t step,
              const std::function<void(const Expr& k, int values)>& body) {
  const auto each_step = [&](const Range& whole) {
    b.For("k", whole.begin, whole.end, step,
          [&](const Expr& k) { body(k, static_cast<int>(step)); });
  };
  ForDepth(b, depth, k_extent, step, each_step, body);
}

void ForDepth(Builder& b, const Range& depth, const Size& k_extent, int64_t step,
              const std::function<void(const Range&)>& whole,
              const std::function<void(const Expr& k, int values)>& rest) {
  if (!k_extent.is_fixed()) {
    const Expr end = b.Let("whole_end", depth.end / step * step);
    whole({depth.begin, end});
    if (step > 1) b.For("k", end, depth.end, 1, [&](const Expr& k) { rest(k, 1); });
    return;
  }
  const int64_t whole_end = k_extent.fixed() / step * step;
  whole({depth.begin, whole_end == k_extent ? depth.end : Min(depth.end, whole_end)});
  if (whole_end == k_extent) return;
  b.If(whole_end < depth.end,
       [&] { rest(whole_end, static_cast<int>(k_extent.fixed() - whole_end)); });
}

}  // namespace tiletune
