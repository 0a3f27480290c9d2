// The code that packs a weight, on a CPU and a GPU alike. Each gives its own loops and loads.
#pragma once

#include <functional>

#include "common/arithmetic.h"
#include "kernels/ir/builder.h"

namespace tiletune {

// A vector holds `group` consecutive depth values for each of `lanes / group` columns.
struct PanelShape {
  int64_t columns = 0;
  int group = 1;
  int lanes = 1;

  int columns_per_vector() const { return lanes / group; }
  int64_t vectors() const { return CeilDiv(columns, columns_per_vector()); }
  // The columns with their padding.
  int64_t width() const { return vectors() * columns_per_vector(); }
};

// A patch of the weight is as many of its rows as meet in one packed vector, each a vector long.
struct WeightPatch {
  // The rows of an [n,k] weight are columns, and those of a [k,n] weight are depths.
  bool rows_are_columns;
  // How many values of each row belong in the panel.
  int length;
  std::function<Expr(int row)> read;
};

// `to` is where the patch's first value belongs.
void PackPatch(Builder& b, const WeightPatch& patch, const PanelShape& shape, const Address& to);

}  // namespace tiletune
