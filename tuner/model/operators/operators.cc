#include "tuner/model/operators/operators.h"

namespace tiletune::model {

std::span<const OperatorFamily> OperatorFamilies() {
  static constexpr auto kFamilies = std::to_array<OperatorFamily>({
      {"products", ProductOperators},
      {"convolutions", ConvolutionOperators},
      {"recurrent layers", RecurrentOperators},
      {"attention", AttentionOperators},
      {"pools", PoolOperators},
      {"normalising", NormOperators},
      {"reducing", ReductionOperators},
      {"running totals", CumulativeOperators},
      {"losses", LossOperators},
      {"arithmetic and logic", ArithmeticOperators},
      {"functions of one real", ActivationOperators},
      {"moving", LayoutOperators},
      {"indexing", IndexingOperators},
      {"selecting", SelectionOperators},
      {"scattering", ScatterOperators},
      {"resizing", ResamplingOperators},
      {"padding", PaddingOperators},
      {"sampling", SamplingOperators},
      {"signals", SignalOperators},
      {"constants", ConstantOperators},
      {"random", RandomOperators},
      {"control flow", ControlOperators},
      {"sequences", SequenceOperators},
      {"quantised", QuantisedOperators},
      {"fused by ONNX Runtime", FusedOperators},
      {"ONNX Runtime's transformer layers", TransformerOperators},
      {"quantised by ONNX Runtime", QLinearOperators},
      {"quantised in blocks", BlockOperators},
  });
  return kFamilies;
}

const OperatorTable& Operators() {
  static const OperatorTable kAll = [] {
    OperatorTable all;
    for (const OperatorFamily& family : OperatorFamilies()) {
      OperatorTable table = family.table();
      all.merge(table);
      Require(table.empty(), "an operator is in two tables");
    }
    return all;
  }();
  return kAll;
}

const Operator& FindOperator(const std::string& type) {
  const auto found = Operators().find(type);
  if (found != Operators().end()) return found->second;
  Expect(!type.starts_with("com.microsoft.nchwc::"), Cause::kUnsupported,
         "ONNX Runtime saved it for one processor; save with ORT_ENABLE_EXTENDED, or give the "
         "original");
  throw Refusal(Cause::kUnsupported, "the operator is not supported");
}

Arrays EachElement(Op& op, const std::function<Term(const Term&)>& function) {
  const Array& x = op[0];
  return {op.Make(x.element, x.shape, [&](const Terms& at) { return function(x(at)); })};
}

}  // namespace tiletune::model
