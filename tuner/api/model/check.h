// Compares what a device makes of a model with a plain evaluation of the graph as it was imported,
// in wide types: no rewrite, no fusion and none of the generated code. Only a model that was
// converted to narrower types is rewritten and converted here too.
#pragma once

#include "tuner/api/model/difference.h"
#include "tuner/api/model/model_bench.h"
#include "tuner/api/model/stand_ins.h"
#include "tuner/model/lower.h"

namespace tiletune::model {

struct Departure {
  std::string node;
  std::string tensor;
  Difference difference;
};

struct CheckResult {
  double tolerance = 0;
  // The output that differs the most.
  Departure output;
  // In a quantised model, one value that is rounded the other way changes all that follows. So each
  // layer is then judged alone, given what the device made of those before it.
  bool is_by_layer = false;
  // Of the outputs, or else of the layers.
  double max_error = 0;
  // Empty if the check has passed.
  std::optional<Departure> first_departure;
  // Of several, the one that `output` is from.
  size_t step = 0;
};

class ModelCheck {
 public:
  // The build is as ForInputs gives it, and must outlive this. The inputs that are not given are
  // made up, with the period of a Variety. Throws InputError unless the graph has the model's
  // inputs and outputs, and is supported.
  ModelCheck(OnnxGraph onnx, const PackagedModel& sized, Tensors given, size_t period = SIZE_MAX);

  const Tensors& inputs() const { return inputs_; }

  // Why a pass would show little, if it would.
  std::vector<std::string> ListWeaknesses();

  // What the reference gives for those inputs.
  Tensors Outputs();

  // Of an output's root mean square: an error that no rounding explains.
  double GrossError() const;

  // A tolerance that is given holds for the outputs, in any model.
  CheckResult Judge(ModelBench& bench, const fb::ModelT& build, const Tensors& outputs,
                    std::optional<double> tolerance);

  // After the first of these has passed: all of them, with the state that each leaves.
  void JudgeSteps(std::span<const Tensors> inputs, std::span<const Tensors> outputs,
                  CheckResult& result) const;

 private:
  enum class Fit : uint8_t { kRefused, kGivesNan, kGood };
  using Visit = std::function<bool(const fb::LayerT& layer, int value, Tensor got)>;

  int ValueOf(const fb::PortT& port) const { return lowered_->values.at(OnnxNameOf(port)); }
  Departure WorstOutput(Interpreter& reference, const Tensors& outputs) const;
  void ChooseInputs();
  Fit TryInputs(const Variety& variety);
  // With what the device makes of each layer that the graph has a name for, until it returns false.
  void ForEachLayer(ModelBench& bench, const fb::ModelT& build, const Visit& visit) const;
  std::optional<Departure> FindFirstLayer(ModelBench& bench, const fb::ModelT& build,
                                          double tolerance, Scale scale);
  void JudgeByLayer(ModelBench& bench, const fb::ModelT& build, const Tensors& outputs,
                    CheckResult& result) const;

  const fb::ModelT& model_;
  const std::vector<fb::SymbolT>& symbols_;
  const Tensors given_;
  std::unique_ptr<Lowered> lowered_;
  // The values whose integers stand for reals, or are sums of such.
  std::set<int> quantised_;
  // Whether anything is quantised, if only within a node.
  bool has_ties_ = false;
  double usual_tolerance_ = 0;
  bool has_own_tolerance_ = false;
  // The bytes that are cast from reals.
  std::set<int> pixels_;
  Variety variety_;
  Tensors inputs_;
  std::optional<Interpreter> reference_;
};

}  // namespace tiletune::model
