// From whole sums to the values that are stored, on a CPU and on a GPU alike.
#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>

#include "kernels/gen/plan.h"
#include "kernels/ir/builder.h"

namespace tiletune {

// The type in which sums wait between blocks of depth, and in which the epilogue takes them.
ir::Scalar WholeSumType(const Workload& workload);

// Whether they can wait in the output. If not, they need a buffer of its shape.
bool SumsFitOutput(const Workload& workload);
Temporary PartialSums(const Workload& workload);

class EpilogueWriter {
 public:
  // Gives the values of an operand that go with the sums, as their WholeSumType or as floats.
  using Reader = std::function<ir::Expr(const ir::Address& start)>;

  // Binds every input but the data and the weight.
  EpilogueWriter(ir::Builder& b, const Workload& workload);

  // As it is stored. Only integers have one.
  const std::optional<ir::Expr>& data_zero_point() const { return data_zero_point_; }

  // Whether sums are stored as they are.
  bool is_empty() const;

  // The sums `x` stay a WholeSumType, which only has to be cast to the output's.
  ir::Expr Apply(ir::Builder& b, ir::Expr x, const Reader& by_column,
                 const Reader& by_element) const;

 private:
  const Workload& w_;
  std::map<std::string, ir::Address> operands_;
  std::optional<ir::Expr> data_zero_point_;
  std::optional<ir::Expr> out_zero_point_;
};

// With halves as floats.
ir::Expr LoadWhole(const ir::Address& from, int lanes, int live);

}  // namespace tiletune
