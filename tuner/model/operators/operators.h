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

// Of a real. A power that a float holds exactly is exact.
Term Power(const Term& base, const Term& exponent);

// What to take of each of so many reals, for a mean whose sum cannot overflow. It is a power of
// two, and so rounds nothing.
double ShareOf(int64_t count);

}  // namespace tiletune::model
