#include "tuner/model/backend/assemble.h"

#include <algorithm>

#include "common/interrupt.h"
#include "kernels/map/encode.h"
#include "tuner/model/backend/costs.h"
#include "tuner/model/graph/interpreter.h"

namespace tiletune::model {
namespace {

// With its tensors numbered from 0, so that like layers share a kernel.
Map Anonymous(const Value& value) {
  const std::vector<int> reads = value.Reads();
  const auto renumber = [&](const Term& part) {
    const auto* read = part.As<Read>();
    if (read == nullptr) return part;
    const auto number = static_cast<int>(std::ranges::find(reads, read->tensor) - reads.begin());
    return Term(Read{number, read->shape}, part.element(), part.args());
  };
  const Map& map = *value.As<Map>();
  return {map.shape, Rewrite(map.term, renumber), map.unroll};
}

void AddFeatures(const Isa& isa, std::vector<std::string>& features) {
  for (const std::string& feature : isa.Features()) {
    if (std::ranges::count(features, feature) == 0) features.push_back(feature);
  }
}

class Assembler {
 public:
  Assembler(const Graph& graph, const Placement& placement, const Targets& targets)
      : graph_(graph), placement_(placement), targets_(targets) {}

  CompiledModel Run(const BuildKernels& build) {
    std::vector<int> steps = placement_.order;
    // A constant output comes from the GPU if there is one, which may spare the need for a CPU.
    std::vector<int> constants;
    for (const NamedValue& output : graph_.outputs) {
      if (graph_[output.value].is_constant && graph_[output.value].size() > 0)
        (placement_.on_gpu.empty() ? steps : constants).push_back(output.value);
    }
    OrderKernels(steps, build);
    const std::vector<fb::PortT> inputs = AddPorts(graph_.inputs, fb::Role::Input);
    const std::vector<fb::PortT> outputs = AddPorts(graph_.outputs, fb::Role::Output);
    for (const NamedValue& input : graph_.inputs) {
      if (graph_[input.value].size() == 0) continue;
      Allot(input.value, false);
      Publish(input.value);
    }
    for (const int id : steps) {
      ThrowIfInterrupted();
      graph_[id].As<Map>() != nullptr ? AddMap(id) : AddCall(id);
      Publish(id);
    }
    for (const NamedValue& output : graph_.outputs) {
      if (IsOnGpu(output.value)) Fetch(output.value, false);
    }
    for (const int id : constants) AddCopy(id, ports_.at(id), Fetch(id, true));

    CompiledModel compiled = writer_.Finish();
    const bool uses_cpu = placement_.on_gpu.empty() || placement_.on_gpu.size() < steps.size();
    compiled.program.arch = uses_cpu ? targets_.cpu.isa.arch : kAnyArch;
    compiled.program.features = features_[0];
    compiled.program.gpu_features = features_[1];
    compiled.model.inputs = inputs;
    compiled.model.outputs = outputs;
    compiled.model.faults = graph_.faults();
    return compiled;
  }

 private:
  bool IsOnGpu(int id) const { return placement_.on_gpu.contains(id); }
  const Target& TargetOf(int id) const { return IsOnGpu(id) ? *targets_.gpu : targets_.cpu; }

  void OrderKernels(std::span<const int> steps, const BuildKernels& build) {
    std::map<std::string, size_t> known;
    for (const int id : steps) {
      const Target& target = TargetOf(id);
      const auto* call = graph_[id].As<KernelCall>();
      const KernelOrder order = call != nullptr
                                    ? KernelOrder{*call, Narrow(target, call->workload->dtype())}
                                    : KernelOrder{Anonymous(graph_[id]), target};
      AddFeatures(call != nullptr ? order.target.isa : target.isa.Level(),
                  features_[IsOnGpu(id) ? 1 : 0]);
      const auto [place, is_new] = known.try_emplace(order.Key(), orders_.size());
      if (is_new) orders_.push_back(order);
      order_of_[id] = place->second;
    }
    kernels_ = build(orders_);
  }

  std::vector<fb::PortT> AddPorts(std::span<const NamedValue> tensors, fb::Role role) {
    std::vector<fb::PortT> ports;
    for (const auto& [name, id, shape] : tensors) {
      const Value& value = graph_[id];
      ports.push_back(
          {.name = name, .element = static_cast<uint8_t>(value.element), .shape = shape});
      if (value.size() == 0) continue;
      const Place place = writer_.AddPort(role, value.bytes(), TraitsOf(value.element).bytes);
      ports.back().buffer = static_cast<int>(ports_.emplace(id, place).first->second.index);
    }
    return ports;
  }

  // Where a value that is about to be written in that memory goes.
  Place Allot(int id, bool on_gpu) {
    const bool is_port = !on_gpu && ports_.contains(id);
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
    const auto bytes = static_cast<uint64_t>(graph_[id].bytes());
    writer_.AddStep({.engine = fb::Engine::Copy}, {to, from},
                    {.name = location.tensor.empty() ? location.node : location.tensor,
                     .bytes = bytes,
                     .traffic = 2 * bytes});
  }

  // What the host has made goes to the GPU at once, where a later copy would break up its work.
  void Publish(int id) {
    if (std::ranges::any_of(readers_[id], [&](int r) { return IsOnGpu(r); })) Fetch(id, true);
  }

  fb::LayerT LayerOf(int id) const {
    const SourceLocation& location = graph_[id].location;
    return {.name = location.node,
            .tensor = location.tensor,
            .order = location.order,
            .bytes = static_cast<uint64_t>(graph_[id].bytes())};
  }

  void AddStep(int id, const Program& program, fb::StepT step, const std::vector<Place>& bindings,
               const fb::LayerT& layer) {
    step.kernel = writer_.AddKernel(program.kernels[step.kernel]);
    step.engine = IsOnGpu(id) ? fb::Engine::Gpu : fb::Engine::Cpu;
    step.setup = false;
    writer_.AddStep(step, bindings, layer);
  }

  void AddMap(int id) {
    const Map& map = std::get<Map>(orders_[order_of_.at(id)].what);
    const Program& program = kernels_[order_of_.at(id)].program;
    const std::vector<int> reads = graph_[id].Reads();
    std::vector<Place> bindings(1);
    for (const Term& read : TensorsRead(map.term))
      bindings.push_back(Fetch(reads[read.As<Read>()->tensor], IsOnGpu(id)));
    bindings[0] = Allot(id, IsOnGpu(id));
    fb::LayerT layer = LayerOf(id);
    layer.flops = FlopsOf(map);
    layer.traffic = TrafficOf(map);
    layer.effort = EffortOf(map, TargetOf(id), program.steps[0].slots);
    AddStep(id, program, program.steps[0], bindings, layer);
  }

  // A weight that is not a constant is packed at each run.
  void AddCall(int id) {
    const KernelCall& call = *graph_[id].As<KernelCall>();
    const Problem problem{call.workload, orders_[order_of_.at(id)].target};
    const auto& [program, config, trials] = kernels_[order_of_.at(id)];
    const bool on_gpu = IsOnGpu(id);
    const auto weight = call.operands.find(kWeight);
    const bool is_packed = weight != call.operands.end() && graph_[weight->second].is_constant;
    for (const auto& [name, operand] : call.operands) {
      if (!graph_[operand].is_constant) Fetch(operand, on_gpu);
    }
    const auto place_of = [&](const fb::BufferT& buffer) {
      if (buffer.role == fb::Role::Input) return Fetch(call.operands.at(buffer.name), on_gpu);
      if (buffer.role == fb::Role::Output) return Allot(id, on_gpu);
      if (buffer.role == fb::Role::Constant && is_packed)
        return writer_.AddConstant(PackWeight(problem, config, *constants_.Compute(weight->second)),
                                   on_gpu);
      return writer_.AddBlock(static_cast<int64_t>(buffer.bytes), on_gpu);
    };
    std::map<uint32_t, Place> own;
    for (const fb::StepT& step : program.steps) {
      if (step.setup && is_packed) continue;
      const bool is_last = &step == &program.steps.back();
      fb::LayerT layer = is_last ? LayerOf(id) : fb::LayerT{.name = graph_[id].location.node};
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
      layer.traffic = is_last ? static_cast<uint64_t>(TensorBytes(*problem.workload))
                              : 2 * WeightOf(*call.workload).value_or(Operand()).bytes();
      if (is_last) {
        layer.workload = Spell(Tunable(problem.workload));
        layer.config = Spell(config);
        layer.is_tuned = trials > 0;
        layer.trials = static_cast<uint32_t>(trials);
        layer.flops = problem.workload->Flops();
        layer.effort = EstimateEffort(problem, config);
      }
      AddStep(id, program, step, bindings, layer);
    }
  }

  const Graph& graph_;
  const Placement& placement_;
  const Targets& targets_;
  const std::vector<std::set<int>> readers_ = graph_.Readers();
  Interpreter constants_{graph_};
  ProgramWriter writer_{targets_.cpu.isa.pointer_bits};

  std::vector<KernelOrder> orders_;
  std::vector<BuiltKernel> kernels_;
  // By value.
  std::map<int, size_t> order_of_;
  std::map<int, Place> ports_;
  // By value, and whether on the GPU.
  std::map<std::pair<int, bool>, Place> places_;
  // The CPU's, and the GPU's.
  std::array<std::vector<std::string>, 2> features_;
};

}  // namespace

std::string KernelOrder::Key() const {
  const auto* call = std::get_if<KernelCall>(&what);
  if (call == nullptr) return target.isa.name + Hash(EncodeMap(std::get<Map>(what)));
  return target.isa.name + Spell(call->workload) + (call->whole ? Spell(*call->whole) : "");
}

CompiledModel AssembleModel(const Graph& graph, const Placement& placement, const Targets& targets,
                            const BuildKernels& build) {
  return Assembler(graph, placement, targets).Run(build);
}

}  // namespace tiletune::model
