#include "kernels/gen/outer_product.h"

#include <fmt/core.h>

namespace tiletune {

Accumulators DeclareAccumulators(Builder& b, int64_t rows, int64_t vectors, ir::Type type,
                                 int chain) {
  Accumulators sums(rows);
  for (int64_t row = 0; row < rows; ++row) {
    for (int64_t v = 0; v < vectors; ++v) {
      const std::string name = fmt::format("sum{}_{}{}", row, v, std::string(chain, '\''));
      sums[row].push_back(b.Declare(name, ir::Splat(0, type)));
    }
  }
  return sums;
}

std::vector<Expr> GetEach(const std::vector<ir::Register>& registers) {
  std::vector<Expr> values;
  for (const ir::Register& own : registers) values.push_back(own.Get());
  return values;
}

void AddOuterProduct(Builder& b, MultiplyAdd multiply_add, const Accumulators& sums,
                     bool rows_outermost, const std::function<Expr(size_t row)>& data,
                     std::vector<Lazy>& weights) {
  const size_t rows = sums.size();
  for (size_t i = 0; i < rows * weights.size(); ++i) {
    const size_t row = rows_outermost ? i / weights.size() : i % rows;
    const size_t v = rows_outermost ? i % weights.size() : i / rows;
    const Expr weight = weights[v].Get(b);
    b.Set(sums[row][v], multiply_add(data(row), weight, sums[row][v].Get()));
  }
}

}  // namespace tiletune
