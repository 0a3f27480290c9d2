// What ONNX Runtime's optimiser makes of plain operators. Each is taken apart again, and the passes
// fuse it in their own way.

#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

Array Activated(Op& op, const Array& x, const FindParameter& parameter) {
  const std::string name = op.Find<std::string>("activation").value_or("");
  return name.empty() ? x : ActivationNamed(op, name, parameter)(x);
}

Arrays FusedConv(Op& op) {
  const Array sums = Plus(op, op.Forward("Conv", {op[0], op[1], op.Optional(2)})[0], 3);
  const std::vector<float> parameters =
      op.Find<std::vector<float>>("activation_params").value_or(std::vector<float>());
  size_t next = 0;
  return {Activated(op, sums, [&](const std::string& /*attribute*/) {
    return next < parameters.size() ? std::optional(parameters[next++]) : std::nullopt;
  })};
}

Arrays FusedGemm(Op& op) {
  return {Activated(
      op, op.Forward("Gemm", {op[0], op[1], op.Optional(2)})[0],
      [&](const std::string& attribute) { return op.Find<float>("activation_" + attribute); })};
}

// A batch is turned by moving the first axis to before the last.
Arrays FusedMatMul(Op& op) {
  const auto operand = [&](size_t input, const std::string& letter) {
    Array x = op[input];
    const int last = x.rank() - 1;
    if (op.Flag("transBatch" + letter) && last > 0) x = Moved(op, x, 0, last - 1);
    return op.Flag("trans" + letter) && last > 0 ? Moved(op, x, last, last - 1) : x;
  };
  const Array sums = op.Call("MatMul", {operand(0, "A"), operand(1, "B")});
  return {op.Make(sums.element, sums.shape,
                  [&](const Terms& at) { return sums(at) * Like(sums(at), op.Real("alpha", 1)); })};
}

auto GeluWithBias(const std::string& approximate) {
  return [=](Op& op) {
    return Arrays{op.Call("Gelu", {Plus(op, op[0], 1)}, {{"approximate", approximate}})};
  };
}

Arrays QuickGelu(Op& op) {
  return {op.Call("Swish", {op[0]}, {{"alpha", op.Real("alpha", 1.702F)}})};
}

}  // namespace

OperatorTable FusedOperators() {
  return {{"com.microsoft::BiasGelu", GeluWithBias("none")},
          {"com.microsoft::FastGelu", GeluWithBias("tanh")},
          {"com.microsoft::FusedConv", FusedConv},
          {"com.microsoft::FusedGemm", FusedGemm},
          {"com.microsoft::FusedMatMul", FusedMatMul},
          {"com.microsoft::Gelu", GeluWithBias("none")},
          {"com.microsoft::QuickGelu", QuickGelu}};
}

}  // namespace tiletune::model
