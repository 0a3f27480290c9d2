#include "kernels/ops/matmul/panel.h"

#include <algorithm>
#include <vector>

#include "kernels/gen/shuffles.h"

namespace tiletune {
namespace {

// `count` vectors a stride apart, of which only `live_count` exist, each with `live` lanes.
std::vector<Expr> LoadRows(Builder& b, ir::Scalar type, const Address& first, const Expr& stride,
                           int count, const Expr& live_count, int lanes, const Expr& live) {
  std::vector<Expr> rows(count, ir::Splat(0, {type, lanes}));
  // Where a run decides how many exist, the others repeat the last.
  for (int i = 0; i < AsConstant(live_count).value_or(count); ++i) {
    rows[i] = b.Let("row" + std::to_string(i),
                    Cast(LoadVector(first + stride * Min(i, live_count - 1), lanes, live), type));
  }
  return rows;
}

// One vector, straight from `group` rows of a [k,n] weight, of which `live_depth` exist.
Expr GatherGroups(const Address& first, const Expr& stride, int group, int live_depth, int columns,
                  const Expr& live_columns) {
  if (live_depth <= 0) return ir::Splat(0, {first.buffer.element, group * columns});
  if (group == 1) return LoadVector(first, columns, live_columns);
  const int half = group / 2;
  return ir::Shuffle(
      {GatherGroups(first, stride, half, live_depth, columns, live_columns),
       GatherGroups(first + stride * half, stride, half, live_depth - half, columns, live_columns)},
      group * columns,
      [&](int lane) { return (lane / half % 2 * columns + lane / group) * half + lane % half; });
}

// The rows of an [n,k] weight are columns: those of one vector, `lanes` deep, make several steps.
void PackFromNK(Builder& b, const MatmulSizes& w, const Address& weight, const Range& depth,
                const Panel& panel) {
  const PanelShape& shape = panel.shape;
  const int per_vector = shape.columns_per_vector();
  const Axis vectors = Axis::WithRemainder(shape.columns, per_vector);
  ForTiles(b, "v", vectors, {0, vectors.tiles()}, [&](const Tile& vector) {
    ForDepth(b, depth, w.k, shape.lanes, [&](const Expr& k, int values) {
      const Address from = b.Let("from", weight + vector.start * b.Index(w.k) + k);
      const Address to = b.Let("to", panel.origin + k * shape.width() + vector.index * shape.lanes);
      const std::vector<Expr> steps = Interleave(
          b,
          LoadRows(b, to.buffer.element, from, b.Index(w.k), per_vector,
                   AsConstant(panel.live) ? vector.size : panel.live, shape.lanes, values),
          shape.group);
      for (int step = 0; step * shape.group < values; ++step) {
        b.Store(to + PackedIndex(0, int64_t{step} * shape.group, shape.width(), shape.group),
                steps[step], shape.lanes);
      }
    });
  });
}

// The rows of a [k,n] weight are depths: a group of them, `lanes` wide, makes several vectors.
void PackFromKN(Builder& b, const MatmulSizes& w, const Address& weight, const Range& depth,
                const Panel& panel) {
  const PanelShape& shape = panel.shape;
  ForDepth(b, depth, w.k, shape.group, [&](const Expr& k, int values) {
    const Address from = b.Let("from", weight + k * b.Index(w.n));
    const Address to = b.Let("to", panel.origin + k * shape.width());
    for (int64_t column = 0; column < shape.columns; column += shape.lanes) {
      const int live = static_cast<int>(std::min<int64_t>(shape.lanes, shape.columns - column));
      const std::vector<Expr> vectors =
          Interleave(b,
                     LoadRows(b, to.buffer.element, from + column, b.Index(w.n), shape.group,
                              values, shape.lanes, Min(panel.live - column, live)),
                     1);
      for (int i = 0; i * shape.columns_per_vector() < live; ++i) {
        const int64_t first = column + int64_t{i} * shape.columns_per_vector();
        b.Store(to + PackedIndex(first, 0, shape.width(), shape.group), vectors[i], shape.lanes);
      }
    }
  });
}

}  // namespace

Panel Panel::Packed(PanelShape shape, const Address& origin) {
  return {shape, origin, shape.width(), shape.lanes, true};
}

Panel Panel::InPlace(Builder& b, PanelShape shape, const MatmulProblem& p, const Address& weight,
                     const Tile& j) {
  const Expr n = b.Index(p.sizes.n);
  const Expr k = b.Index(p.sizes.k);
  if (p.params.layout == Layout::kNK) return {shape, weight + j.start * k, 1, k, false};
  return {shape, weight + j.start,         n,     shape.columns_per_vector(),
          false, shape.group == 1 ? 0 : n, j.live};
}

Expr Panel::Vector(int vector, const Expr& k, int live_depth) const {
  const int64_t per_vector = shape.columns_per_vector();
  const Expr live_columns = Min(live - vector * per_vector, per_vector);
  const Address first = origin + k * depth_stride + vector_stride * vector;
  if (AsConstant(gap) != 0)
    return GatherGroups(first, gap, shape.group, live_depth, static_cast<int>(per_vector),
                        live_columns);
  return LoadVector(first, shape.lanes, is_padded ? shape.lanes : live_columns * live_depth);
}

void Pack(Builder& b, const MatmulProblem& p, const Address& weight, const Tile& j,
          const Range& depth, const Panel& panel) {
  Panel filled = panel;
  filled.live = j.live;
  if (p.params.layout == Layout::kNK) {
    PackFromNK(b, p.sizes, weight + j.start * b.Index(p.sizes.k), depth, filled);
  } else {
    PackFromKN(b, p.sizes, weight + j.start, depth, filled);
  }
}

}  // namespace tiletune
