#include "tuner/model/assemble.h"

#include <algorithm>

#include "common/arithmetic.h"
#include "common/error.h"
#include "common/hash.h"
#include "common/interrupt.h"
#include "common/text.h"
#include "kernels/gen/cpu_map.h"
#include "tuner/model/arena.h"
#include "tuner/model/interpreter.h"

namespace tiletune::model {
namespace {

// A buffer of the program, or a block of the arena.
struct Place {
  bool is_in_arena = false;
  uint32_t index = 0;
};

// With its tensors numbered from 0, so that like layers share a kernel.
Map Anonymous(const Map& map, const std::vector<int>& reads) {
  const auto renumber = [&](const Term& part) {
    const auto* read = part.As<Read>();
    if (read == nullptr) return part;
    const auto number = static_cast<int>(std::ranges::find(reads, read->tensor) - reads.begin());
    return Term(Read{number, read->shape}, part.element(), part.args());
  };
  return {map.shape, Rewrite(map.term, renumber), map.unroll};
}

class Assembler {
 public:
  Assembler(Flow flow, const Target& target, const ChosenKernels& kernels)
      : flow_(std::move(flow)), target_(target), kernels_(kernels) {}

  CompiledModel Run() {
    out_.program.arch = target_.isa.arch;
    out_.model.faults = flow_.faults();
    Need(target_.isa.Level());
    for (const NamedValue& input : flow_.inputs)
      out_.model.inputs.push_back(AddPort(input, fb::Role::Input));
    for (NamedValue& output : flow_.outputs) {
      output.value = WriterOf(output);
      out_.model.outputs.push_back(AddPort(output, fb::Role::Output));
    }
    for (const int id : flow_.Steps()) {
      ThrowIfInterrupted();
      flow_[id].As<Map>() != nullptr ? AddMap(id) : AddProduct(id);
    }
    for (const NamedValue& output : flow_.outputs) {
      if (flow_[output.value].is_constant && flow_[output.value].size() > 0) AddMap(output.value);
    }
    BindArena();
    return std::move(out_);
  }

 private:
  // The step that writes straight into the output. What is no step of its own is copied.
  int WriterOf(const NamedValue& output) {
    const auto is_free = [&](int id) { return !flow_[id].is_constant && !places_.contains(id); };
    const auto* map = flow_[output.value].As<Map>();
    const int source = map != nullptr ? AliasOf(flow_, *map).value_or(output.value) : output.value;
    if (is_free(source)) return source;
    return flow_.Add(Map{output.shape, ReadInOrder(flow_, source, output.shape)},
                     flow_[output.value].origin);
  }

  fb::PortT AddPort(const NamedValue& named, fb::Role role) {
    const Value& value = flow_[named.value];
    fb::PortT port{
        .name = named.name, .element = static_cast<uint8_t>(value.element), .shape = named.shape};
    if (value.size() == 0) return port;
    const Place place = places_[named.value] =
        AddBuffer(role, value.bytes(), TraitsOf(value.element).bytes);
    port.buffer = static_cast<int>(place.index);
    return port;
  }

  Place AddBuffer(fb::Role role, int64_t bytes, uint32_t alignment = kLineBytes) {
    const auto index = static_cast<uint32_t>(out_.program.buffers.size());
    if (target_.isa.pointer_bits == 32 && bytes > INT32_MAX)
      throw JobError("the model is too large for a 32-bit processor");
    out_.program.buffers.push_back(
        {.name = fmt::format("{}{}", Lowercase(EnumNameRole(role)), index),
         .role = role,
         .bytes = static_cast<uint64_t>(bytes),
         .alignment = alignment});
    return {false, index};
  }

  Place AddConstant(std::string_view bytes) {
    const auto [place, is_new] = stored_.try_emplace(DigestOf(bytes));
    if (!is_new) return place->second;
    place->second = AddBuffer(fb::Role::Constant, std::ssize(bytes));
    out_.constants.resize(RoundUp(std::ssize(out_.constants), kConstantAlignment));
    out_.model.constants.push_back(
        {.buffer = place->second.index, .offset = out_.constants.size()});
    out_.constants += bytes;
    return place->second;
  }

  Place AddBlock(int64_t bytes) {
    blocks_.push_back({std::max<int64_t>(bytes, 1), bindings_.size(), bindings_.size()});
    return {true, static_cast<uint32_t>(blocks_.size() - 1)};
  }

  Place PlaceOf(int id) {
    if (const auto known = places_.find(id); known != places_.end()) return known->second;
    const Value& value = flow_[id];
    return places_[id] = value.is_constant && value.size() > 0
                             ? AddConstant(constants_.Compute(id)->bytes)
                             : AddBlock(value.bytes());
  }

  uint32_t AddKernel(const fb::KernelT& kernel) {
    const auto [number, is_new] =
        images_.try_emplace(DigestOf(BytesOf(kernel.image)), images_.size());
    if (is_new) out_.program.kernels.push_back(kernel);
    return number->second;
  }

  void Need(const Isa& isa) {
    for (const std::string& feature : isa.Features()) {
      if (std::ranges::count(out_.program.features, feature) == 0)
        out_.program.features.push_back(feature);
    }
  }

  fb::LayerT LayerOf(int id) const {
    const Origin& origin = flow_[id].origin;
    return {.name = origin.node,
            .tensor = origin.tensor,
            .order = origin.order,
            .bytes = static_cast<uint64_t>(flow_[id].bytes())};
  }

  void AddStep(const fb::StepT& step, std::vector<Place> places, fb::LayerT layer) {
    for (const Place& place : places) {
      if (place.is_in_arena) blocks_[place.index].last = bindings_.size();
    }
    bindings_.push_back(std::move(places));
    out_.program.steps.push_back(step);
    out_.model.layers.push_back(std::move(layer));
  }

  void AddMap(int id) {
    const std::vector<int> reads = flow_[id].Reads();
    const Map map = Anonymous(*flow_[id].As<Map>(), reads);
    const auto [step, is_new] = maps_.try_emplace({map.term.digest(), map.shape, map.unroll});
    if (is_new) {
      const Stage stage = GenerateCpuMap(map, target_);
      const Target plain{.isa = target_.isa.Level()};
      step->second = {.kernel = AddKernel(CompileKernel(stage.kernel, plain)),
                      .items = static_cast<uint32_t>(stage.items),
                      .slots = static_cast<uint32_t>(stage.slots)};
    }
    std::vector<Place> places = {PlaceOf(id)};
    for (const Term& read : TensorsRead(map.term))
      places.push_back(PlaceOf(reads[read.As<Read>()->tensor]));
    AddStep(step->second, places, LayerOf(id));
  }

  // A weight that is not a constant is packed at each run.
  void AddProduct(int id) {
    const auto& [workload, operands] = *flow_[id].As<Product>();
    const ChosenKernel& chosen = kernels_.at(Spell(workload));
    const int weight = operands.at("weight");
    Need(Narrow(target_.isa, workload.dtype));
    std::map<std::string, Place> own;
    const auto place_of = [&](const fb::BufferT& buffer) {
      if (buffer.role == fb::Role::Input) return PlaceOf(operands.at(buffer.name));
      if (buffer.role == fb::Role::Output) return PlaceOf(id);
      if (buffer.role == fb::Role::Constant && flow_[weight].is_constant)
        return AddConstant(
            PackWeight({workload, target_}, chosen.config, *constants_.Compute(weight)));
      if (!own.contains(buffer.name))
        own[buffer.name] = AddBlock(static_cast<int64_t>(buffer.bytes));
      return own[buffer.name];
    };
    for (const fb::StepT& step : chosen.program.steps) {
      if (step.setup && flow_[weight].is_constant) continue;
      fb::LayerT layer = step.setup ? fb::LayerT{.name = flow_[id].origin.node} : LayerOf(id);
      std::vector<Place> places;
      for (const fb::Binding& binding : step.bindings) {
        const fb::BufferT& buffer = chosen.program.buffers[binding.buffer()];
        if (buffer.role == fb::Role::Output) layer.result = static_cast<uint32_t>(places.size());
        places.push_back(place_of(buffer));
      }
      if (!step.setup) {
        layer.workload = Spell(workload);
        layer.config = Spell(chosen.config);
        layer.is_tuned = chosen.is_tuned;
        layer.flops = Flops(workload);
      }
      AddStep({.kernel = AddKernel(chosen.program.kernels[step.kernel]),
               .items = step.items,
               .slots = step.slots},
              places, layer);
    }
  }

  void BindArena() {
    const Arena arena = PlanArena(blocks_);
    const Place whole = arena.bytes > 0 ? AddBuffer(fb::Role::Scratch, arena.bytes) : Place();
    out_.arena_bytes = arena.bytes;
    for (size_t step = 0; step < bindings_.size(); ++step) {
      for (const Place& place : bindings_[step]) {
        out_.program.steps[step].bindings.push_back(
            place.is_in_arena ? fb::Binding(whole.index, arena.offsets[place.index])
                              : fb::Binding(place.index, 0));
      }
    }
  }

  Flow flow_;
  Interpreter constants_{flow_};
  const Target& target_;
  const ChosenKernels& kernels_;
  CompiledModel out_;

  // By value, and by contents.
  std::map<int, Place> places_;
  std::map<Digest, Place> stored_;
  std::vector<Lifetime> blocks_;
  // By step.
  std::vector<std::vector<Place>> bindings_;
  std::map<Digest, uint32_t> images_;
  std::map<std::tuple<Digest, Shape, Shape>, fb::StepT> maps_;
};

}  // namespace

CompiledModel AssembleModel(Flow flow, const Target& target, const ChosenKernels& kernels) {
  return Assembler(std::move(flow), target, kernels).Run();
}

}  // namespace tiletune::model
