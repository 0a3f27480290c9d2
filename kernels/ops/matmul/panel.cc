#include "kernels/ops/matmul/panel.h"

#include <algorithm>
#include <climits>

namespace tiletune {
namespace {

// Rows a stride apart, of which only `count` exist, each with `live` lanes.
auto RowsAt(Builder& b, ir::Type type, const Address& first, const Expr& stride, const Expr& count,
            const Expr& live) {
  return [=, &b](int row) {
    // Where a run decides how many exist, the others repeat the last.
    if (row >= AsConstant(count).value_or(INT_MAX)) return ir::Splat(0, type);
    const Expr given = LoadVector(first + stride * Min(row, count - 1), type.lanes, live);
    return b.Let("row" + std::to_string(row), Cast(given, type.scalar));
  };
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
  const Axis vectors = Axis::WithRemainder(shape.columns, shape.columns_per_vector());
  ForTiles(b, "v", vectors, {0, vectors.tiles()}, [&](const Tile& vector) {
    ForDepth(b, depth, w.k, shape.lanes, [&](const Expr& k, int values) {
      const Address from = b.Let("from", weight + vector.start * b.Index(w.k) + k);
      const Address to = b.Let("to", panel.origin + k * shape.width() + vector.index * shape.lanes);
      const auto read = RowsAt(b, {to.buffer.element, shape.lanes}, from, b.Index(w.k),
                               AsConstant(panel.live) ? vector.size : panel.live, values);
      PackPatch(b, {.rows_are_columns = true, .length = values, .read = read}, shape, to);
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
      const auto read = RowsAt(b, {to.buffer.element, shape.lanes}, from + column, b.Index(w.n),
                               values, Min(panel.live - column, live));
      PackPatch(b, {.rows_are_columns = false, .length = live, .read = read}, shape,
                to + PackedIndex(column, 0, shape.width(), shape.group));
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
