// The losses of a classifier, which evaluate a model as well as train one.

#include "tuner/model/operators/operators.h"

namespace tiletune::model {
namespace {

// With the node's labels and weights.
Array Loss(Op& op, const Array& log_odds) {
  const Size classes = log_odds.shape[ToAxis(1, log_odds.rank())];
  const Sizes shape = Joined({log_odds.shape[0]}, Part(log_odds.shape, 2));
  ExpectSameShape(op, op[1].shape, shape,
                  fmt::format("labels of shape {} do not suit {}", FormatDims(op[1].shape),
                              FormatDims(log_odds.shape)));
  const std::optional<int64_t> ignored = op.Find<int64_t>("ignore_index");
  const auto unless_ignored = [&](const Terms& at, const Term& value) {
    return ignored ? Select(Equal(Cast(op[1](at), Element::kI64), *ignored), 0, value) : value;
  };
  const Array labels =
      op.Make(shape, [&](const Terms& at) { return unless_ignored(at, op[1](at)); });
  op.CheckIndices(labels, classes);
  const Array of_class =
      op.Has(2) ? Reshaped(op, op[2], {classes}) : Filled(op, log_odds.element, {classes}, 1);
  const Array weights = op.Make(shape, [&](const Terms& at) {
    return unless_ignored(at, of_class({op.Index(labels(at), classes)}));
  });
  const Array losses = op.Make(shape, [&](const Terms& at) {
    const Term of_label = log_odds(Joined({at[0], op.Index(labels(at), classes)}, Part(at, 1)));
    return unless_ignored(at, -of_label * weights(at));
  });
  const std::string reduction = op.Choice("reduction", {"mean", "sum", "none"});
  if (reduction == "none") return Converted(op, losses, log_odds.element);
  const auto sum = [&](const Array& x) {
    return Reduce(Function::kAdd, {x.size()}, x.As({x.size()}));
  };
  return op.Make(log_odds.element, {}, [&](const Terms&) {
    return reduction == "sum" ? sum(losses) : sum(losses) / sum(weights);
  });
}

Arrays SoftmaxCrossEntropyLoss(Op& op) {
  const Array log_odds = op.Call("LogSoftmax", {op[0]}, {{"axis", int64_t{1}}});
  return {Loss(op, log_odds), log_odds};
}

}  // namespace

OperatorTable LossOperators() {
  return {{"NegativeLogLikelihoodLoss", [](Op& op) { return Arrays{Loss(op, op[0])}; }},
          {"SoftmaxCrossEntropyLoss", SoftmaxCrossEntropyLoss}};
}

}  // namespace tiletune::model
