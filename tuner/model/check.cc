#include "tuner/model/check.h"

#include <algorithm>
#include <cmath>

#include "common/error.h"
#include "kernels/map/evaluate.h"

namespace tiletune::model {
namespace {

constexpr double kFloatTolerance = 1e-3;
constexpr double kHalfTolerance = 2e-2;
constexpr double kQuantisedTolerance = 5e-2;

// From here on a value is taken for a mask, which stands for an infinity and sets no scale.
constexpr double kLeastMask = 1e30;

[[noreturn]] void RefuseModel(const std::string& reason) {
  throw InputError(
      "the package was not compiled from the model that --check names: {}; give that model, or "
      "compile this one",
      reason);
}

// The symbolic dimensions take the package's extents.
void AdoptShapes(Graph& graph, const fb::ModelT& model) {
  if (graph.inputs.size() != model.inputs.size()) RefuseModel("their inputs differ");
  std::map<std::string, int64_t> extents;
  for (size_t i = 0; const Declaration& input : graph.inputs) {
    const Shape& shape = model.inputs[i++].shape;
    for (size_t axis = 0; input.dims && axis < std::min(shape.size(), input.dims->size()); ++axis) {
      if (const auto* name = std::get_if<std::string>(&(*input.dims)[axis]))
        extents[*name] = shape[axis];
    }
  }
  SetDims(graph, extents);
}

// The tensor, with its axes in the order that they have on the device.
Tensor AsStored(const Tensor& tensor, const std::vector<int>& order) {
  std::vector<int> usual(tensor.shape.size());
  std::iota(usual.begin(), usual.end(), 0);
  if (order == usual || !std::ranges::is_permutation(order, usual)) return tensor;
  const Map whole{tensor.shape, {Read{0, tensor.shape}, tensor.element, PositionsIn(tensor.shape)}};
  return Evaluate(Transpose(whole, order), [&](int /*tensor*/) -> const Tensor& { return tensor; });
}

}  // namespace

Difference CompareTensors(const Tensor& got, const Tensor& expected, bool is_quantised) {
  const bool must_be_exact =
      !IsReal(expected.element) && !(is_quantised && expected.element != Element::kI64);
  const auto size = static_cast<int64_t>(expected.size());
  double largest = 0;
  for (int64_t i = 0; i < size; ++i) {
    if (const double y = std::abs(expected.At(i)); y < kLeastMask) largest = std::max(largest, y);
  }
  double worst = 0;
  int64_t place = 0;
  for (int64_t i = 0; i < size; ++i) {
    const double x = got.At(i);
    const double y = expected.At(i);
    const bool is_same = must_be_exact ? ReadNumber(got, i).whole == ReadNumber(expected, i).whole
                                       : x == y || (std::isnan(x) && std::isnan(y));
    const double error = is_same ? 0
                         : must_be_exact || !std::isfinite(x - y)
                             ? HUGE_VAL
                             : std::abs(x - y) / std::max(largest, std::abs(y));
    if (error > worst) std::tie(worst, place) = std::pair(error, i);
  }
  if (worst == 0) return {};
  return {worst, fmt::format("element {} is {:.7g}, and should be {:.7g}", place, got.At(place),
                             expected.At(place))};
}

ModelCheck::ModelCheck(Graph graph, const fb::ModelT& model, const Tensors& inputs)
    : model_(model) {
  AdoptShapes(graph, model);
  RemoveDeadCode(graph);
  reference_ = Lower(graph);
  for (const Unsupported& node : reference_->unsupported)
    RefuseModel(fmt::format("{} '{}': {}", node.type, node.node, node.reason));
  for (const auto* ports : {&model.inputs, &model.outputs}) {
    for (const fb::PortT& port : *ports) {
      const Value* value = reference_->Find(OnnxNameOf(port));
      const bool is_alike = value != nullptr && value->element == ElementOf(port) &&
                            value->shape == port.shape &&
                            (ports == &model.outputs || value->As<Given>() != nullptr);
      if (!is_alike)
        RefuseModel(
            fmt::format("it has no '{}' of shape {}", OnnxNameOf(port), FormatDims(port.shape)));
    }
  }
  for (const fb::PortT& port : model.inputs)
    reference_->constants.Give(reference_->values.at(OnnxNameOf(port)), inputs.at(port.name));
  is_quantised_ = std::ranges::any_of(graph.nodes, [](const Node& node) {
    return node.type.ends_with("QuantizeLinear") || node.type.starts_with("QLinear");
  });
}

double ModelCheck::UsualTolerance() const {
  if (is_quantised_) return kQuantisedTolerance;
  const auto is_half = [&](const auto& named) {
    return reference_->flow[named.second].element == Element::kF16;
  };
  return std::ranges::any_of(reference_->values, is_half) ? kHalfTolerance : kFloatTolerance;
}

Departure ModelCheck::CompareOutputs(const Tensors& outputs) {
  Departure worst;
  for (const fb::PortT& port : model_.outputs) {
    const int id = reference_->values.at(OnnxNameOf(port));
    const Difference difference =
        CompareTensors(outputs.at(port.name), *reference_->constants.Compute(id), is_quantised_);
    if (difference.error >= worst.difference.error)
      worst = {reference_->flow[id].origin.node, port.name, difference};
  }
  return worst;
}

std::optional<Departure> ModelCheck::FindFirstLayer(ModelBench& bench, double tolerance) {
  for (size_t step = 0; step < model_.layers.size(); ++step) {
    const fb::LayerT& layer = model_.layers[step];
    const Value* value = reference_->Find(layer.tensor);
    if (value == nullptr || static_cast<uint64_t>(value->bytes()) != layer.bytes) continue;
    const Tensor expected =
        AsStored(*reference_->constants.Compute(reference_->values.at(layer.tensor)), layer.order);
    const Tensor got{expected.element, expected.shape, ValueOrThrow(bench.RunUpTo(step))};
    if (got.bytes.size() != expected.bytes.size())
      throw JobError("the agent left out a layer's result");
    const Difference difference = CompareTensors(got, expected, is_quantised_);
    if (difference.error > tolerance) return Departure{layer.name, layer.tensor, difference};
  }
  return std::nullopt;
}

}  // namespace tiletune::model
