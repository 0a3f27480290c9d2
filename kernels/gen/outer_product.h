// The heart of a register tile, on a CPU and on a GPU alike.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "kernels/gen/micro_kernels.h"
#include "kernels/ir/builder.h"

namespace tiletune {

// By row, then by vector of weights.
using Accumulators = std::vector<std::vector<ir::Register>>;

// `chain` tells apart several sets of them.
Accumulators DeclareAccumulators(Builder& b, int64_t rows, int64_t vectors, ir::Type type,
                                 int chain);

std::vector<Expr> GetEach(const std::vector<ir::Register>& registers);

// A value that is loaded where it is first used, so that it holds a register no longer than need
// be.
class Lazy {
 public:
  Lazy(std::string name, Expr value) : name_(std::move(name)), value_(std::move(value)) {}
  const Expr& Get(Builder& b) { return value_ = b.Let(name_, value_); }

 private:
  std::string name_;
  Expr value_;
};

// Only the operands of the inner loop have to stay in registers.
void AddOuterProduct(Builder& b, MultiplyAdd multiply_add, const Accumulators& sums,
                     bool rows_outermost, const std::function<Expr(size_t row)>& data,
                     std::vector<Lazy>& weights);

}  // namespace tiletune
