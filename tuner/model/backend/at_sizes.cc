#include "tuner/model/backend/at_sizes.h"

#include "common/error.h"
#include "proto/size_table.h"

namespace tiletune::model {
namespace {

// The buffers' guards then lie where the caller's memory would end.
void Shrink(Program& program, const fb::PortT& port) {
  if (port.buffer < 0 || port.sizes.empty()) return;
  program.buffers[port.buffer].bytes =
      std::max<uint64_t>(BytesIn(port), TraitsOf(ElementOf(port)).bytes);
}

// A step in a loop may have run in an earlier turn.
std::vector<bool> FindSkipped(const Program& program, const SizeTable& table) {
  std::vector<bool> is_skipped;
  for (const fb::StepT& step : program.steps) {
    is_skipped.push_back(HasKernel(step) && table.CountOf(step.count, step.items) == 0);
    if (!IsJump(step) || step.target >= is_skipped.size()) continue;
    const auto measures = [](const fb::StepT& s) { return s.engine == fb::Engine::Measure; };
    if (std::any_of(&program.steps[step.target], &step, measures))
      std::fill(is_skipped.begin() + step.target, is_skipped.end(), false);
  }
  return is_skipped;
}

void DropSteps(PackagedModel& build, const std::vector<bool>& is_dropped) {
  std::vector<uint32_t> numbers = {0};
  for (const bool drops : is_dropped) numbers.push_back(numbers.back() + (drops ? 0 : 1));
  std::vector<fb::StepT> steps = std::exchange(build.program.steps, {});
  std::vector<fb::LayerT> layers = std::exchange(build.model.layers, {});
  for (size_t i = 0; i < steps.size(); ++i) {
    if (is_dropped[i]) continue;
    if (IsJump(steps[i])) steps[i].target = numbers[steps[i].target];
    build.program.steps.push_back(std::move(steps[i]));
    build.model.layers.push_back(std::move(layers[i]));
  }
}

}  // namespace

void FitSpans(Program& program) {
  for (fb::StepT& step : program.steps) {
    for (size_t i = 0; i < step.spans.size(); ++i) {
      const fb::Binding& binding = step.bindings[i];
      step.spans[i] =
          std::min(step.spans[i], program.buffers[binding.buffer()].bytes - binding.offset());
    }
    if (step.spans.size() == 2 && !HasKernel(step))
      step.spans.assign(2, std::ranges::min(step.spans));
  }
}

PackagedModel WithUsualState(PackagedModel build) {
  for (fb::SymbolT& symbol : build.program.symbols) symbol.first = symbol.usual;
  return build;
}

PackagedModel ForInputs(PackagedModel build, const Tensors& inputs) {
  Program& program = build.program;
  SizeTable table(program);
  for (size_t i = 0; i < program.symbols.size(); ++i) {
    if (program.symbols[i].next < 0) table.Set(i, program.symbols[i].usual);
  }
  for (const fb::PortT& port : build.model.inputs) {
    for (size_t axis = 0; inputs.contains(port.name) && axis < port.sizes.size(); ++axis) {
      if (const std::optional<size_t> symbol = SymbolOf(program, port, axis))
        table.Set(*symbol, inputs.at(port.name).shape.at(axis));
    }
  }
  std::vector<Shape> shapes;
  for (const fb::PortT& port : build.model.inputs) {
    FindShape(port, table, shapes.emplace_back(port.shape));
    if (!port.sizes.empty() && inputs.contains(port.name))
      shapes.back() = inputs.at(port.name).shape;
  }
  TakeShapes(build, shapes, table);
  for (size_t i = 0; i < program.symbols.size(); ++i) program.symbols[i].first = table.symbols()[i];
  for (fb::StateT& state : build.model.states) FindShape(*state.input, table, state.input->shape);
  const std::vector<bool> is_foreseen = FindForeseen(build);
  for (auto* const ports : {&build.model.inputs, &build.model.outputs}) {
    for (fb::PortT& port : *ports) {
      if (!std::ranges::all_of(port.sizes, [&](uint32_t size) { return is_foreseen[size]; }))
        continue;
      FindShape(port, table, port.shape);
      Shrink(program, port);
    }
  }
  FitSpans(program);
  return build;
}

PackagedModel AsItRan(PackagedModel build, std::span<const int64_t> symbols) {
  if (symbols.size() != build.program.symbols.size())
    throw JobError("the agent left out the sizes");
  SizeTable table(build.program);
  for (size_t i = 0; i < symbols.size(); ++i) table.Set(i, symbols[i]);
  for (fb::PortT& port : build.model.outputs) FindShape(port, table, port.shape);
  for (fb::LayerT& layer : build.model.layers) {
    const std::vector<uint32_t> sizes = std::exchange(layer.sizes, {});
    if (sizes.empty()) continue;
    layer.bytes = table.CountOf(static_cast<int>(sizes[0]), layer.bytes);
    layer.traffic = table.CountOf(static_cast<int>(sizes[1]), layer.traffic);
    layer.flops *= static_cast<double>(table[sizes[2]]);
    layer.effort *= static_cast<double>(table[sizes[2]]);
  }
  DropSteps(build, FindSkipped(build.program, table));
  return build;
}

PackagedModel AtUsualSizes(PackagedModel build) {
  std::vector<int64_t> values;
  for (const fb::SymbolT& symbol : build.program.symbols) values.push_back(symbol.usual);
  return AsItRan(std::move(build), values);
}

}  // namespace tiletune::model
