#include "kernels/gen/packing.h"

#include "kernels/gen/packed_layout.h"
#include "kernels/gen/shuffles.h"

namespace tiletune {

void PackPatch(Builder& b, const WeightPatch& patch, const PanelShape& shape, const Address& to) {
  const bool is_nk = patch.rows_are_columns;
  const int count = is_nk ? shape.columns_per_vector() : shape.group;
  std::vector<Expr> rows;
  rows.reserve(count);
  for (int row = 0; row < count; ++row) rows.push_back(patch.read(row));

  const std::vector<Expr> vectors = Interleave(b, std::move(rows), is_nk ? shape.group : 1);
  const int step = shape.lanes / count;
  for (int at = 0; at < patch.length; at += step) {
    b.Store(to + PackedIndex(is_nk ? 0 : at, is_nk ? at : 0, shape.width(), shape.group),
            Cast(vectors[at / step], to.buffer.element), shape.lanes);
  }
}

}  // namespace tiletune
