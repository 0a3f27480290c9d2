// Every ONNX operator that is supported, by family.
#pragma once

#include "tuner/model/operators/arrays.h"

namespace tiletune::model {

OperatorTable ProductOperators();
OperatorTable ConvolutionOperators();
OperatorTable RecurrentOperators();
OperatorTable AttentionOperators();
OperatorTable PoolOperators();
OperatorTable NormOperators();
OperatorTable ReductionOperators();
OperatorTable CumulativeOperators();
OperatorTable LossOperators();
OperatorTable ArithmeticOperators();
OperatorTable ActivationOperators();
OperatorTable LayoutOperators();
OperatorTable IndexingOperators();
OperatorTable SelectionOperators();
OperatorTable RandomOperators();
OperatorTable ScatterOperators();
OperatorTable ResamplingOperators();
OperatorTable PaddingOperators();
OperatorTable SamplingOperators();
OperatorTable SignalOperators();
OperatorTable ConstantOperators();
OperatorTable ControlOperators();
OperatorTable SequenceOperators();
OperatorTable QuantisedOperators();
OperatorTable FusedOperators();
OperatorTable TransformerOperators();
OperatorTable QLinearOperators();
OperatorTable BlockOperators();

struct OperatorFamily {
  std::string_view title;
  OperatorTable (*table)();
};
std::span<const OperatorFamily> OperatorFamilies();

const OperatorTable& Operators();
// Throws Refusal if there is none.
const Operator& FindOperator(const std::string& type);

// For a function of each element of the first input, whose type the result has.
Arrays EachElement(Op& op, const std::function<Term(const Term&)>& function);

// One of the activations that other operators name. `parameter` is asked for each of its
// attributes, such as "alpha", in order, and gives nothing for the usual value.
using Activation = std::function<Array(const Array&)>;
using FindParameter = std::function<std::optional<float>(const std::string& attribute)>;
Activation ActivationNamed(Op& op, const std::string& name, const FindParameter& parameter);

// Of a real. A power that a float holds exactly is exact.
Term Power(const Term& base, const Term& exponent);

// What to take of each of so many reals, for a mean whose sum cannot overflow. It is a power of
// two, and so rounds nothing.
double ShareOf(int64_t count);

}  // namespace tiletune::model
