#include "tuner/api/model/check.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <utility>

#include "common/error.h"
#include "common/text.h"
#include "kernels/map/rewrite.h"
#include "tuner/model/passes/passes.h"
#include "tuner/model/rules/rules.h"

namespace tiletune::model {
namespace {

constexpr double kFloatTolerance = 1e-3;
// Also for products that round their data, where a value at a tie may go either way.
constexpr double kHalfTolerance = 5e-3;
constexpr double kHalfSumTolerance = 2e-2;
// For a layer that rounds what no step has stored, and that the reference therefore has a little
// otherwise: the weights of attention in bfloat16, and data that a prologue makes and quantises.
constexpr double kUnseenRoundingTolerance = 2e-2;

// A value within so many steps of a tie may be rounded either way: twice what rounding a bias to
// the sums' units may move it.
constexpr double kTieWidth = 1.0 / 32;

// Of the layers that are fetched from one run.
constexpr uint64_t kMaxFetchedBytes = 64 << 20;

[[noreturn]] void RefuseModel(const std::string& reason) {
  throw InputError(
      "the package was not compiled from the model that --check names: {}; give that model, or "
      "compile this one",
      reason);
}

// The symbolic dimensions take the package's extents. Those that the data decides keep their
// bounds, and so do those of the state that change.
void AdoptShapes(OnnxGraph& onnx, const PackagedModel& sized) {
  const fb::ModelT& model = sized.model;
  if (onnx.inputs.size() != model.inputs.size() + model.states.size())
    RefuseModel("their inputs differ");
  std::map<std::string, const fb::PortT*> ports;
  for (const fb::PortT& port : model.inputs) ports[OnnxNameOf(port)] = &port;
  onnx.states.clear();
  for (const fb::StateT& state : model.states) {
    ports[state.input->name] = state.input.get();
    onnx.states.push_back({state.output, state.input->name});
  }
  std::map<std::string, int64_t> extents;
  for (const Declaration& input : onnx.inputs) {
    const Shape shape = ports.contains(input.name) ? ports.at(input.name)->shape : Shape();
    for (size_t axis = 0; input.dims && axis < std::min(shape.size(), input.dims->size()); ++axis) {
      if (const auto* name = std::get_if<std::string>(&(*input.dims)[axis]))
        extents[*name] = shape[axis];
    }
  }
  onnx.ranges.clear();
  for (const fb::SymbolT& symbol : sized.program.symbols) {
    if (symbol.next >= 0) extents.erase(symbol.name);
    DimRange& range = onnx.ranges.try_emplace(symbol.name, symbol.low).first->second;
    range.high = std::max(range.high, symbol.high);
  }
  SetDims(onnx, extents);
}

void CheckPorts(const Lowered& lowered, const fb::ModelT& model) {
  for (const Unsupported& node : lowered.unsupported)
    RefuseModel(fmt::format("{} '{}': {}", node.type, node.node, node.reason));
  for (const auto* ports : {&model.inputs, &model.outputs}) {
    for (const fb::PortT& port : *ports) {
      const Value* value = lowered.Find(OnnxNameOf(port));
      const bool is_open = !port.sizes.empty() || (value != nullptr && !value->shape.is_fixed());
      const bool is_alike = value != nullptr && value->element == ElementOf(port) &&
                            (is_open ? value->shape.size() == port.shape.size()
                                     : value->shape == Sizes(port.shape)) &&
                            (ports == &model.outputs || value->As<Input>() != nullptr);
      if (!is_alike)
        RefuseModel(
            fmt::format("it has no '{}' of shape {}", OnnxNameOf(port), FormatDims(port.shape)));
    }
  }
  for (const fb::StateT& state : model.states) {
    const Value* input = lowered.Find(state.input->name);
    if (input == nullptr || input->shape.size() != state.input->shape.size() ||
        lowered.Find(state.output) == nullptr)
      RefuseModel(fmt::format("it has no state '{}'", state.input->name));
  }
}

bool Quantises(const Node& node, const Lowered& /*lowered*/) {
  const std::string name = Split(node.type, ':').back();
  return name.find("Quantize") != std::string::npos || name.starts_with("QLinear") ||
         name.ends_with("Integer") || name == "QGemm" || name == "QAttention";
}

bool MakesPixels(const Node& node, const Lowered& lowered) {
  return node.type == "Cast" && IsReal(lowered.Find(node.inputs[0])->element) &&
         IsByte(lowered.Find(node.outputs[0])->element);
}

// The integers that such nodes make, until a Cast or an ArgMax turns them into another type.
std::set<int> FindIntegers(const OnnxGraph& onnx, const Lowered& lowered,
                           decltype(Quantises) is_source) {
  std::set<int> found;
  for (const Node& node : onnx.nodes) {
    for (const std::string& output : node.outputs) {
      const Value* value = lowered.Find(output);
      if (value == nullptr || value->is_constant || IsReal(value->element)) continue;
      const auto passes_on = [&](const std::string& input) {
        const Value* read = lowered.Find(input);
        return read != nullptr && read->element == value->element &&
               found.contains(lowered.values.at(input));
      };
      if (is_source(node, lowered) || std::ranges::any_of(node.Reads(), passes_on))
        found.insert(lowered.values.at(output));
    }
  }
  return found;
}

// From the device's bytes, where its axes are in that order.
Tensor FromStored(Tensor stored, const std::vector<int>& order) {
  const Shape shape = stored.shape;
  std::vector<int> back(shape.size());
  std::iota(back.begin(), back.end(), 0);
  if (order == back || !std::ranges::is_permutation(order, back)) return stored;
  for (int place = 0; const int axis : order) {
    stored.shape[place] = shape[axis];
    back[axis] = place++;
  }
  const Map whole{stored.shape, {Read{0, stored.shape}, stored.element, PositionsIn(stored.shape)}};
  return Evaluate(Transpose(whole, back), [&](int /*tensor*/) -> const Tensor& { return stored; });
}

// What the value is computed by way of, since the fetched values.
std::vector<int> StepsSince(const Graph& graph, int value, const std::set<int>& fetched) {
  return InOrder(graph, {&value, 1},
                 [&](int id) { return !fetched.contains(id) && !graph[id].is_constant; });
}

// Whether an element of the value may hang on more than one quantising among those steps.
bool MixesTies(const Graph& graph, int value, std::span<const int> steps) {
  std::map<int, int> ties;
  for (const int id : steps) {
    const auto* map = graph[id].As<Map>();
    int count = 0;
    if (map == nullptr) {
      for (const int read : graph[id].Reads()) count += 2 * ties[read];
      if (graph[id].As<Control>() != nullptr) count = 2;
    }
    for (const Term& part : map != nullptr ? Subterms(map->term) : Terms()) {
      if (const auto* read = part.As<Read>()) count += ties[read->tensor];
      if (part.Calls(Function::kQuantise)) ++count;
      if (part.As<Reduction>() != nullptr) count *= 2;
      count = std::min(count, 2);
    }
    ties[id] = std::min(count, 2);
  }
  return ties[value] > 1;
}

bool HasNan(const Tensor& tensor) {
  for (size_t i = 0, size = tensor.size(); i < size; ++i) {
    if (std::isnan(tensor.At(i))) return true;
  }
  return false;
}

}  // namespace

ModelCheck::ModelCheck(OnnxGraph onnx, const PackagedModel& sized, Tensors given, size_t period)
    : model_(sized.model),
      symbols_(sized.program.symbols),
      given_(std::move(given)),
      variety_{.period = period} {
  AdoptShapes(onnx, sized);
  RemoveDeadCode(onnx);
  const Conversion conversion{model_.weights, model_.precision, model_.act};
  // How a weight is rounded hangs on what has been folded into it.
  if (conversion.is_asked()) ApplyRules(onnx, model_.is_strict);
  lowered_ = Lower(onnx);
  CheckPorts(*lowered_, model_);
  const auto is_half = [&](const auto& named) {
    return lowered_->graph[named.second].element == Element::kF16;
  };
  usual_tolerance_ = std::ranges::any_of(lowered_->values, is_half) || model_.state_type == "f16"
                         ? kHalfTolerance
                         : kFloatTolerance;
  if (conversion.is_asked())
    Convert(lowered_->graph,
            {.math = model_.is_strict ? Math::kStrict : Math::kUsual, .conversion = conversion});
  quantised_ = FindIntegers(onnx, *lowered_, Quantises);
  ForEachStep(lowered_->graph, [&](const Value& step, double /*repeats*/) {
    const auto* map = step.As<Map>();
    has_ties_ = has_ties_ || (map != nullptr && map->term.Calls(Function::kQuantise));
    const DType dtype =
        step.As<KernelCall>() != nullptr ? step.As<KernelCall>()->workload->dtype() : DType();
    if (!dtype.quantises_data && !dtype.is_bfloat16() && dtype.sum != Element::kF16) return;
    has_ties_ = true;
    usual_tolerance_ =
        std::max(usual_tolerance_, dtype.sum == Element::kF16 ? kHalfSumTolerance : kHalfTolerance);
  });
  pixels_ = FindIntegers(onnx, *lowered_, MakesPixels);
  ChooseInputs();
}

// The most varied that give no NaN, or else that the model takes at all.
void ModelCheck::ChooseInputs() {
  std::optional<Variety> taken;
  for (const Integers integers : {Integers::kAny, Integers::kBits, Integers::kOnes}) {
    for (const bool has_negatives : {true, false}) {
      const Fit fit = TryInputs({integers, has_negatives, variety_.period});
      if (fit == Fit::kGood || given_.size() == inputs_.size()) return;
      if (fit == Fit::kGivesNan && !taken) taken = variety_;
    }
  }
  if (taken) TryInputs(*taken);
}

ModelCheck::Fit ModelCheck::TryInputs(const Variety& variety) try {
  variety_ = variety;
  const Tensors stand_ins = MakeStandIns(lowered_->graph, model_, variety);
  reference_.emplace(lowered_->constants.With({.is_wide = true}));
  for (const fb::PortT& port : model_.inputs) {
    inputs_[port.name] =
        given_.contains(port.name) ? given_.at(port.name) : stand_ins.at(OnnxNameOf(port));
    reference_->Give(ValueOf(port), inputs_.at(port.name));
  }
  for (const GraphSymbol& own : lowered_->graph.symbols()) {
    const auto symbol = std::ranges::find(symbols_, own.symbol.name, &fb::SymbolT::name);
    if (own.next && symbol != symbols_.end()) reference_->Give(own.symbol, symbol->first);
  }
  for (const fb::StateT& state : model_.states)
    reference_->Give(ValueOf(*state.input),
                     Tensor::Zeros(ElementOf(*state.input), state.input->shape));
  for (const int check : lowered_->graph.checks) reference_->Compute(check);
  const bool gives_nan = std::ranges::any_of(model_.outputs, [&](const fb::PortT& port) {
    return HasNan(*reference_->Compute(ValueOf(port)));
  });
  return gives_nan ? Fit::kGivesNan : Fit::kGood;
} catch (const InputError&) {
  // An index is out of range, as the device will say if no other inputs do better.
  return Fit::kRefused;
}

std::vector<std::string> ModelCheck::ListWeaknesses() {
  std::vector<std::string> lines;
  if (variety_.integers != Integers::kAny) {
    lines.emplace_back(
        "the model does not take varied integers, so the made-up ones are 0 or 1, and the check "
        "shows little; give real ones with --input");
  }
  for (const fb::PortT& port : model_.outputs) {
    const Tensor& expected = *reference_->Compute(ValueOf(port));
    if (expected.size() == 0 || !IsUniform(expected)) continue;
    if (lowered_->graph[ValueOf(port)].is_constant) {
      lines.push_back(fmt::format(
          "'{}' is constant, whatever the inputs, so the check of it shows little", port.name));
    } else if (expected.size() > 1 || HasNan(expected)) {
      lines.push_back(
          fmt::format("'{}' is constant for these inputs, {:g} throughout, so the check of it "
                      "shows little; give others with --input",
                      port.name, expected.At(0)));
    }
  }
  return lines;
}

// Where values are quantised, one that is rounded the other way changes all that follows.
double ModelCheck::GrossError() const { return has_ties_ ? 0.25 : 10 * usual_tolerance_; }

Tensors ModelCheck::Outputs() {
  Tensors outputs;
  for (const fb::PortT& port : model_.outputs)
    outputs[port.name] = *reference_->Compute(ValueOf(port));
  return outputs;
}

Departure ModelCheck::WorstOutput(Interpreter& reference, const Tensors& outputs) const {
  Departure worst;
  for (const fb::PortT& port : model_.outputs) {
    const int id = ValueOf(port);
    const Tensor& got = outputs.at(port.name);
    const Tensor& expected = *reference.Compute(id);
    const Difference difference =
        got.shape != expected.shape
            ? Difference{HUGE_VAL, fmt::format("the shape is {}, and should be {}",
                                               FormatDims(got.shape), FormatDims(expected.shape))}
        : pixels_.contains(id) && AreSameImage(got, expected)
            ? Difference()
            : CompareTensors(got, expected, has_own_tolerance_ && quantised_.contains(id),
                             has_own_tolerance_ ? Scale::kWhole : Scale::kBySlice);
    if (difference.error >= worst.difference.error)
      worst = {lowered_->graph[id].location.node, port.name, difference};
  }
  return worst;
}

void ModelCheck::JudgeSteps(std::span<const Tensors> inputs, std::span<const Tensors> outputs,
                            CheckResult& result) const {
  std::optional<Interpreter> before(*reference_);
  for (size_t step = 1; step < inputs.size() && !result.first_departure; ++step) {
    Interpreter now = before->With({.is_wide = true});
    for (const fb::PortT& port : model_.inputs) now.Give(ValueOf(port), inputs[step].at(port.name));
    for (const fb::StateT& state : model_.states)
      now.Give(ValueOf(*state.input), *before->Compute(lowered_->values.at(state.output)));
    for (const GraphSymbol& own : lowered_->graph.symbols()) {
      if (own.next) now.Give(own.symbol, before->ShapeOf({*own.next})[0]);
    }
    if (const Departure worst = WorstOutput(now, outputs[step]);
        worst.difference.error > result.output.difference.error) {
      result.output = worst;
      result.step = step;
      result.max_error = worst.difference.error;
      if (result.max_error > result.tolerance) result.first_departure = worst;
    }
    before.emplace(std::move(now));
  }
}

CheckResult ModelCheck::Judge(ModelBench& bench, const fb::ModelT& build, const Tensors& outputs,
                              std::optional<double> tolerance) {
  CheckResult result{.tolerance = tolerance.value_or(usual_tolerance_)};
  const Scale scale = tolerance ? Scale::kWhole : Scale::kBySlice;
  has_own_tolerance_ = tolerance.has_value();
  result.output = WorstOutput(*reference_, outputs);
  result.max_error = result.output.difference.error;
  if (result.max_error <= result.tolerance) return result;
  const auto has_its_shape = [&](const fb::PortT& port) {
    return outputs.at(port.name).shape == reference_->Compute(ValueOf(port))->shape;
  };
  if ((quantised_.empty() && !has_ties_) || tolerance ||
      !std::ranges::all_of(model_.outputs, has_its_shape)) {
    result.first_departure =
        FindFirstLayer(bench, build, result.tolerance, scale).value_or(result.output);
  } else {
    JudgeByLayer(bench, build, outputs, result);
  }
  return result;
}

void ModelCheck::ForEachLayer(ModelBench& bench, const fb::ModelT& build,
                              const Visit& visit) const {
  const Graph& graph = lowered_->graph;
  Interpreter sizes = *reference_;
  for (size_t next = 0; next < build.layers.size();) {
    std::vector<size_t> steps;
    std::vector<int> values;
    for (uint64_t bytes = 0; next < build.layers.size() && bytes < kMaxFetchedBytes; ++next) {
      const fb::LayerT& layer = build.layers[next];
      const auto named = lowered_->values.find(layer.tensor);
      if (named == lowered_->values.end()) continue;
      const auto fits = [&](int id) {
        return std::cmp_equal(sizes.ShapeOf({graph[id].bytes()})[0], layer.bytes);
      };
      const int id = fits(named->second) ? named->second
                                         : graph[named->second].unrounded.value_or(named->second);
      if (!fits(id)) continue;
      steps.push_back(next);
      values.push_back(id);
      bytes += layer.bytes;
    }
    if (steps.empty()) return;
    std::vector<std::string> results = ValueOrThrow(bench.RunLayers(steps));
    for (size_t i = 0; i < steps.size(); ++i) {
      const fb::LayerT& layer = build.layers[steps[i]];
      if (!visit(layer, values[i],
                 FromStored({graph[values[i]].element, sizes.ShapeOf(graph[values[i]].shape),
                             std::move(results[i])},
                            layer.order)))
        return;
    }
  }
}

std::optional<Departure> ModelCheck::FindFirstLayer(ModelBench& bench, const fb::ModelT& build,
                                                    double tolerance, Scale scale) {
  std::optional<Departure> first;
  ForEachLayer(bench, build, [&](const fb::LayerT& layer, int id, const Tensor& got) {
    const Difference difference =
        CompareTensors(got, *reference_->Compute(id), quantised_.contains(id), scale);
    if (difference.error > tolerance) first = {layer.name, layer.tensor, difference};
    return !first;
  });
  return first;
}

void ModelCheck::JudgeByLayer(ModelBench& bench, const fb::ModelT& build, const Tensors& outputs,
                              CheckResult& result) const {
  Interpreter nearest = reference_->With({.is_wide = true});
  Interpreter up = reference_->With({.is_wide = true, .nudge = kTieWidth});
  Interpreter down = reference_->With({.is_wide = true, .nudge = -kTieWidth});
  std::set<int> fetched;
  result.is_by_layer = true;
  result.max_error = 0;
  const auto passes = [&](const std::string& node, const std::string& tensor, int id,
                          const Tensor& got) {
    const Graph& graph = lowered_->graph;
    const std::vector<int> steps = StepsSince(graph, id, fetched);
    const Roundings expected{*nearest.Compute(id), *up.Compute(id), *down.Compute(id),
                             MixesTies(graph, id, steps)};
    const Difference difference = CompareInSteps(got, expected, quantised_.contains(id));
    result.max_error = std::max(result.max_error, difference.error);
    const auto rounds_unseen = [&](int step) {
      if (graph[step].softmax) return model_.precision == "bf16";
      const auto* call = graph[step].As<KernelCall>();
      if (call == nullptr || !call->workload->dtype().quantises_data) return false;
      return std::ranges::any_of(
          StepsSince(graph, call->operands.at("data"), fetched), [&](int source) {
            return graph[source].As<Input>() == nullptr && PastAlias(graph, source) == source;
          });
    };
    const double tolerance =
        std::ranges::any_of(steps, rounds_unseen) ? kUnseenRoundingTolerance : usual_tolerance_;
    result.tolerance = std::max(result.tolerance, tolerance);
    if (difference.error > tolerance) {
      result.tolerance = tolerance;
      result.first_departure = {node, tensor, difference};
    }
    return !result.first_departure;
  };
  ForEachLayer(bench, build, [&](const fb::LayerT& layer, int id, const Tensor& got) {
    if (!passes(layer.name, layer.tensor, id, got)) return false;
    for (Interpreter* reference : {&nearest, &up, &down}) reference->Give(id, got);
    fetched.insert(id);
    return true;
  });
  for (const fb::PortT& port : model_.outputs) {
    if (result.first_departure) return;
    passes(lowered_->graph[ValueOf(port)].location.node, port.name, ValueOf(port),
           outputs.at(port.name));
  }
}

}  // namespace tiletune::model
