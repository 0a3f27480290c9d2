#include "tuner/model/backend/assemble.h"

#include <algorithm>

#include "common/interrupt.h"
#include "tuner/model/backend/costs.h"
#include "tuner/model/backend/edges.h"
#include "tuner/model/graph/interpreter.h"
#include "tuner/model/passes/packed_weights.h"

namespace tiletune::model {
namespace {

// Writes the steps of one graph, whose outputs are in the host's memory.
class Assembler {
 public:
  Assembler(const Graph& graph, const Placement& placement, const KernelSet& kernels,
            ProgramWriter& writer, double repeats = 1)
      : graph_(graph),
        placement_(placement),
        kernels_(kernels),
        writer_(writer),
        repeats_(repeats) {}

  // There is a place for each input and output, which means nothing for one with no elements.
  void Run(std::span<const Place> inputs, std::span<const Place> outputs) {
    for (size_t i = 0; const NamedValue& output : graph_.outputs)
      ports_[output.value] = outputs[i++];
    for (size_t i = 0; i < inputs.size(); ++i) {
      const int id = graph_.inputs[i].value;
      if (graph_[id].size() == 0) continue;
      places_[{id, inputs[i].on_gpu}] = inputs[i];
      if (inputs[i].on_gpu) inputs_on_gpu_.insert(id);
      Publish(id);
    }
    for (const int id : StepsToWrite(graph_, placement_)) {
      ThrowIfInterrupted();
      if (placement_.IsInPlace(graph_, id)) {
        Allot(id, false);
        continue;
      }
      if (graph_[id].As<Map>() != nullptr || graph_[id].As<Append>() != nullptr) AddMap(id);
      if (graph_[id].As<Measure>() != nullptr) AddMeasure(id);
      if (graph_[id].As<KernelCall>() != nullptr) AddCall(id);
      if (const auto* control = graph_[id].As<Control>())
        control->is_loop() ? AddLoop(id) : AddBranch(id);
      Publish(id);
    }
    for (const NamedValue& output : graph_.outputs) {
      if (IsOnGpu(output.value)) Fetch(output.value, false);
    }
    // A constant output comes from the GPU if there is one, which may spare the need for a CPU.
    for (const auto& [name, id, shape] : graph_.outputs) {
      if (graph_[id].is_constant && graph_[id].size() != 0 && !placement_.on_gpu.empty())
        AddCopy(id, ports_.at(id), Fetch(id, true));
    }
  }

 private:
  bool IsOnGpu(int id) const { return placement_.on_gpu.contains(id); }

  // Where a value that is about to be written in that memory goes.
  Place Allot(int id, bool on_gpu) {
    if (const auto* append = graph_[id].As<Append>(); append != nullptr && on_gpu == IsOnGpu(id)) {
      if (on_gpu != inputs_on_gpu_.contains(append->state))
        throw JobError(
            "the state at '{}' would be on the GPU in one branch and not in the other; compile for "
            "the CPU",
            graph_[id].location.node);
      return places_[{id, on_gpu}] = places_.at({append->state, on_gpu});
    }
    if (places_.contains({id, on_gpu})) return places_.at({id, on_gpu});
    if (const auto part = placement_.overlaps.find(id); part != placement_.overlaps.end()) {
      Place place = Allot(part->second.first, on_gpu);
      place.offset += part->second.second * TraitsOf(graph_[id].element).bytes;
      return places_[{id, on_gpu}] = place;
    }
    const bool is_port = !on_gpu && ports_.contains(id) && graph_[id].size() != 0;
    return places_[{id, on_gpu}] =
               is_port ? ports_.at(id) : writer_.AddBlock(graph_[id].bytes(), on_gpu);
  }

  // Where a value can be read in that memory, after a copy if it needs one.
  Place Fetch(int id, bool on_gpu) {
    if (const auto known = places_.find({id, on_gpu}); known != places_.end()) return known->second;
    const Value& value = graph_[id];
    if (value.size() == 0) return Allot(id, on_gpu);
    if (value.is_constant)
      return places_[{id, on_gpu}] = writer_.AddConstant(constants_.Compute(id)->bytes, on_gpu);
    const Place to = Allot(id, on_gpu);
    AddCopy(id, to, places_.at({id, !on_gpu}));
    return to;
  }

  void AddCopy(int id, const Place& to, const Place& from) {
    const SourceLocation& location = graph_[id].location;
    AddTransfer(
        fb::Engine::Copy, {to, from}, graph_[id].bytes(),
        {.name = location.tensor.empty() ? location.node : location.tensor, .repeats = repeats_});
  }

  void AddTransfer(fb::Engine engine, std::vector<Place> places, const Size& bytes,
                   fb::LayerT layer) {
    SetCosts(layer, bytes, 2 * bytes, 1);
    writer_.AddStep({.engine = engine, .count = writer_.sizes().AddCount(bytes)}, std::move(places),
                    layer);
  }

  // The layer has its flops and effort already, for `example` of the work.
  void SetCosts(fb::LayerT& layer, const Size& bytes, const Size& traffic, const Size& work,
                double example = 1) {
    layer.bytes = static_cast<uint64_t>(bytes.high());
    layer.traffic = static_cast<uint64_t>(traffic.high());
    if (Sizes{bytes, traffic, work}.is_fixed()) return;
    for (const Size& size : {bytes, traffic, work})
      layer.sizes.push_back(writer_.sizes().Add(size));
    layer.flops /= example;
    layer.effort /= example;
  }

  void AddMeasure(int id) {
    const Measure& measure = *graph_[id].As<Measure>();
    writer_.AddStep(
        {.engine = fb::Engine::Measure, .target = static_cast<uint32_t>(measure.symbol.id)},
        {Fetch(measure.source, false)},
        {.name = graph_[id].location.node, .result = 1, .repeats = repeats_});
  }

  // What the host has made goes to the GPU at once, where a later copy would break up its work.
  void Publish(int id) {
    if (std::ranges::any_of(readers_[id], [&](int r) { return IsOnGpu(r); })) Fetch(id, true);
  }

  fb::LayerT LayerOf(int id) const {
    const SourceLocation& location = graph_[id].location;
    return {.name = location.node, .tensor = location.tensor, .order = location.order};
  }

  void AddStep(int id, const KernelSet::Choice& choice, fb::StepT step,
               const std::vector<Place>& bindings, fb::LayerT layer) {
    const Program& program = choice.kernel.program;
    SizeWriter& sizes = writer_.sizes();
    if (step.count >= 0 || choice.is_chosen != 1) {
      const uint32_t items =
          step.count >= 0 ? sizes.Import(program, step.count) : sizes.Add(step.items);
      step.count =
          static_cast<int>(choice.is_chosen == 1 ? items
                                                 : sizes.Apply(fb::SizeOp::Product, items,
                                                               sizes.Add(choice.is_chosen)));
    }
    layer.repeats = repeats_;
    step.kernel = writer_.AddKernel(program.kernels[step.kernel]);
    step.engine = IsOnGpu(id) ? fb::Engine::Gpu : fb::Engine::Cpu;
    step.setup = false;
    writer_.AddStep(step, bindings, layer);
    writer_.SetSite(choice.kernel.site);
  }

  void AddMap(int id) {
    const KernelSet::Choice choice = kernels_.KernelsOf(graph_[id]).front();
    const Map& map = std::get<Map>(choice.order.what);
    const fb::StepT& step = choice.kernel.program.steps[0];
    const std::vector<int> reads = graph_[id].Reads();
    std::vector<Place> bindings(1);
    for (const Term& read : TensorsRead(map.term))
      bindings.push_back(Fetch(reads[read.As<Read>()->tensor], IsOnGpu(id)));
    bindings[0] = Allot(id, IsOnGpu(id));
    fb::LayerT layer = LayerOf(id);
    layer.flops = FlopsOf(map);
    layer.effort = EffortOf(map, choice.order.target, step.slots);
    SetCosts(layer, graph_[id].bytes(), TrafficOf(map), WorkOf(map), Roughly(WorkOf(map)));
    AddStep(id, choice, step, bindings, layer);
  }

  // Its kernels share the output, and the packed weight.
  void AddCall(int id) {
    for (const auto& [name, operand] : graph_[id].As<KernelCall>()->operands) {
      if (!graph_[operand].is_constant) Fetch(operand, IsOnGpu(id));
    }
    std::map<fb::Role, Place> shared;
    for (const KernelSet::Choice& choice : kernels_.KernelsOf(graph_[id]))
      AddKernelOfCall(id, choice, shared);
  }

  // A weight that is not a constant is packed at each run.
  void AddKernelOfCall(int id, const KernelSet::Choice& choice, std::map<fb::Role, Place>& shared) {
    const KernelCall& call = *graph_[id].As<KernelCall>();
    const Program& program = choice.kernel.program;
    const bool on_gpu = IsOnGpu(id);
    const bool is_packed = HasConstantWeight(graph_, call);
    const auto place_of = [&](const fb::BufferT& buffer) {
      if (shared.contains(buffer.role)) return shared.at(buffer.role);
      if (buffer.role == fb::Role::Input) return Fetch(call.operands.at(buffer.name), on_gpu);
      if (buffer.role == fb::Role::Output) return shared[buffer.role] = Allot(id, on_gpu);
      if (buffer.role != fb::Role::Constant || !is_packed)
        return writer_.AddBlock(buffer.bytes, on_gpu);
      return shared[buffer.role] = writer_.AddConstant(Pack(call, choice), on_gpu);
    };
    std::map<uint32_t, Place> own;
    for (const fb::StepT& step : program.steps) {
      if (step.setup && is_packed) continue;
      const bool is_last = &step == &program.steps.back();
      fb::LayerT layer =
          is_last ? LayerOfCall(id, choice)
                  : fb::LayerT{
                        .name = graph_[id].location.node,
                        .traffic = 2 * static_cast<uint64_t>(
                                           WeightOf(*call.workload).value_or(Operand()).bytes())};
      std::vector<Place> bindings;
      for (const fb::Binding& binding : step.bindings) {
        const fb::BufferT& buffer = program.buffers[binding.buffer()];
        if (is_last ? buffer.role == fb::Role::Output : buffer.role != fb::Role::Input)
          layer.result = static_cast<uint32_t>(bindings.size());
        else if (buffer.role == fb::Role::Scratch && !own.contains(binding.buffer()))
          layer.scratch.push_back(static_cast<uint32_t>(bindings.size()));
        if (!own.contains(binding.buffer())) own[binding.buffer()] = place_of(buffer);
        bindings.push_back(own[binding.buffer()]);
      }
      AddStep(id, choice, step, bindings, layer);
    }
  }

  // What it computes on the way is not kept, since a model's weights would then be held twice.
  std::string Pack(const KernelCall& call, const KernelSet::Choice& choice) const {
    Interpreter constants(graph_);
    return PackWeight({choice.kernel.workload, choice.order.target}, choice.kernel.config,
                      [&](const std::string& name) -> const Tensor& {
                        return *constants.Compute(call.operands.at(name));
                      });
  }

  fb::LayerT LayerOfCall(int id, const KernelSet::Choice& choice) {
    const KernelCall& call = *graph_[id].As<KernelCall>();
    const auto& [program, config, workload, trials, site] = choice.kernel;
    fb::LayerT layer = LayerOf(id);
    layer.flops = layer.effort = workload->Flops();
    if (workload->is_tunable()) {
      layer.workload = Spell(Tunable(workload));
      layer.config = Spell(config);
      layer.is_tuned = trials > 0;
      layer.trials = static_cast<uint32_t>(trials);
      layer.effort = EstimateEffort({workload, choice.order.target}, config);
    }
    const bool is_open = workload->is_tunable() && !call.open_sizes.is_fixed();
    SetCosts(layer, graph_[id].bytes(), TrafficOf(graph_, graph_[id]),
             is_open ? workload->FlopsAt(call.open_sizes) : 1, is_open ? workload->Flops() : 1);
    return layer;
  }

  void AddBranch(int id) {
    const Control& branch = *graph_[id].As<Control>();
    const Place condition = Fetch(branch.condition, false);
    const std::array inputs = {OperandsOf(branch.bodies[0]), OperandsOf(branch.bodies[1])};
    const std::vector<Place> results = AllotResults(id);

    const size_t to_second = AddJump(id, fb::Engine::JumpUnless, condition);
    AddBody(id, 0, inputs[0], results);
    const size_t to_end = AddJump(id, fb::Engine::JumpIf, condition);
    writer_.SetTarget(to_second, writer_.here());
    AddBody(id, 1, inputs[1], results);
    writer_.SetTarget(to_end, writer_.here());
  }

  // The state lives in the loop's results.
  void AddLoop(int id) {
    const Control& loop = *graph_[id].As<Control>();
    const Graph& body = *loop.bodies[0].graph;
    std::vector<Place> inputs = OperandsOf(loop.bodies[0], loop.carried);
    const std::vector<Place> results = AllotResults(id);
    const auto move = [&](size_t output, std::vector<Place> places, double times) {
      const Size bytes = body[body.outputs[output].value].bytes();
      if (bytes == 0 || (output >= loop.carried && loop.turns == 0)) return;
      AddTransfer(fb::Engine::Move, std::move(places), bytes,
                  {.name = graph_[id].location.node, .repeats = times * repeats_});
    };
    for (size_t i = 0; i < loop.carried; ++i)
      move(i, {results[i], std::exchange(inputs[i], results[i])}, 1);
    const Place& condition = results[0];
    const Place& turn = results[1];
    const size_t to_end = AddJump(id, fb::Engine::JumpUnless, condition);

    const size_t start = writer_.here();
    std::vector<Place> outputs;
    for (const NamedValue& output : body.outputs)
      outputs.push_back(writer_.AddBlock(body[output.value].bytes(), false));
    AddBody(id, 0, inputs, outputs);
    for (size_t i = loop.carried; i < outputs.size(); ++i)
      move(i, {results[i], outputs[i], turn}, loop.Repeats());
    for (size_t i = 0; i < loop.carried; ++i) move(i, {results[i], outputs[i]}, loop.Repeats());
    writer_.SetTarget(AddJump(id, fb::Engine::JumpIf, condition), start);
    writer_.CloseLoop(start);
    writer_.SetTarget(to_end, writer_.here());
  }

  // A state stays on the GPU, unless it is among the first `carried`, which the host moves.
  std::vector<Place> OperandsOf(const Body& body, size_t carried = 0) {
    std::vector<Place> places;
    for (const int operand : body.operands)
      places.push_back(
          Fetch(operand, places.size() >= carried && inputs_on_gpu_.contains(operand)));
    return places;
  }

  // One for each of the bodies' outputs, even if nothing reads it.
  std::vector<Place> AllotResults(int id) {
    const Control& control = *graph_[id].As<Control>();
    const Graph& body = *control.bodies[0].graph;
    std::map<size_t, int> wanted;
    for (const int reader : readers_[id]) wanted[graph_[reader].As<Result>()->output] = reader;
    std::vector<Place> places;
    for (size_t i = 0; i < body.outputs.size(); ++i) {
      const Size rows = control.is_loop() && i >= control.carried ? *control.turns : 1;
      const Graph& other = *control.bodies.back().graph;
      const Size most =
          Max(body[body.outputs[i].value].bytes(), other[other.outputs[i].value].bytes());
      places.push_back(wanted.contains(i) ? Allot(wanted[i], false)
                                          : writer_.AddBlock(rows * most, false));
    }
    return places;
  }

  void AddBody(int id, size_t which, std::span<const Place> inputs,
               std::span<const Place> outputs) {
    const Control& control = *graph_[id].As<Control>();
    Assembler(*control.bodies[which].graph, placement_.bodies.at(id)[which], kernels_, writer_,
              repeats_ * control.Repeats())
        .Run(inputs, outputs);
  }

  // Returns its number. Its target is still to be set, and its result is past its bindings.
  size_t AddJump(int id, fb::Engine engine, const Place& condition) {
    writer_.AddStep({.engine = engine}, {condition},
                    {.name = graph_[id].location.node, .result = 1, .repeats = repeats_});
    return writer_.here() - 1;
  }

  const Graph& graph_;
  const Placement& placement_;
  const KernelSet& kernels_;
  ProgramWriter& writer_;
  const double repeats_;
  const std::vector<std::set<int>> readers_ = graph_.Readers();
  Interpreter constants_{graph_};
  // Only a state can be one.
  std::set<int> inputs_on_gpu_;
  // Of the outputs, by value.
  std::map<int, Place> ports_;
  // By value, and whether on the GPU.
  std::map<std::pair<int, bool>, Place> places_;
};

}  // namespace

CompiledModel AssembleModel(const Graph& graph, const Placement& placement, const Targets& targets,
                            const BuildKernels& build) {
  const KernelSet kernels(graph, placement, targets, build);
  ProgramWriter writer(targets.cpu.isa.pointer_bits);
  const ModelEdges edges = AddEdges(graph, placement, writer);
  Assembler(graph, placement, kernels, writer).Run(edges.input_places, edges.output_places);
  CompiledModel compiled = writer.Finish();
  const bool uses_cpu =
      placement.on_gpu.empty() || placement.on_gpu.size() < placement.order.size();
  compiled.program.arch = uses_cpu ? targets.cpu.isa.arch : kAnyArch;
  compiled.program.features = kernels.features(false);
  compiled.program.gpu_features = kernels.features(true);
  compiled.model.inputs = edges.inputs;
  compiled.model.outputs = edges.outputs;
  compiled.model.states = edges.states;
  compiled.program.symbols = edges.symbols;
  compiled.model.faults = graph.faults();
  return compiled;
}

}  // namespace tiletune::model
