// Every ONNX operator that is supported, by family.
#pragma once

#include "tuner/model/operators/op.h"

namespace tiletune::model {

OperatorTable ActivationOperators();
OperatorTable ArithmeticOperators();
OperatorTable ConstantOperators();
OperatorTable LayoutOperators();
OperatorTable MatmulOperators();
OperatorTable QuantisedOperators();
OperatorTable ReductionOperators();
OperatorTable ResamplingOperators();
OperatorTable WindowOperators();

const OperatorTable& Operators();

// For a function of each element of the first input, whose type the result has.
Arrays EachElement(Op& op, const std::function<Term(const Term&)>& function);

}  // namespace tiletune::model
