#include "tuner/model/operators/operators.h"

namespace tiletune::model {

const OperatorTable& Operators() {
  static const OperatorTable kAll = [] {
    OperatorTable all;
    for (const auto family : {ActivationOperators, ArithmeticOperators, ConstantOperators,
                              LayoutOperators, MatmulOperators, QuantisedOperators,
                              ReductionOperators, ResamplingOperators, WindowOperators}) {
      OperatorTable table = family();
      all.merge(table);
      Require(table.empty(), "an operator is in two tables");
    }
    return all;
  }();
  return kAll;
}

Arrays EachElement(Op& op, const std::function<Term(const Term&)>& function) {
  const Array& x = op[0];
  return {op.Make(x.element, x.shape, [&](const Terms& at) { return function(x(at)); })};
}

}  // namespace tiletune::model
