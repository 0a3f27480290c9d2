#include "tuner/model/backend/edges.h"

namespace tiletune::model {
namespace {

fb::PortT DescribePort(const Graph& graph, const NamedValue& tensor, SizeWriter& sizes) {
  fb::PortT port{.name = tensor.name,
                 .element = static_cast<uint8_t>(graph[tensor.value].element),
                 .shape = tensor.shape.high()};
  for (const Size& extent : tensor.shape.is_fixed() ? Sizes() : tensor.shape)
    port.sizes.push_back(sizes.Add(extent));
  return port;
}

// A state that is written in place is in the memory of the processor that appends to it.
bool GrowsOnGpu(const Graph& graph, const Placement& placement, int state) {
  return std::ranges::any_of(placement.order, [&](int id) {
    if (const auto* append = graph[id].As<Append>())
      return append->state == state && placement.on_gpu.contains(id);
    const auto* control = graph[id].As<Control>();
    for (size_t i = 0; control != nullptr && i < control->bodies.size(); ++i) {
      const auto& [body, operands] = control->bodies[i];
      const auto place = std::ranges::find(operands, state);
      if (place != operands.end() && GrowsOnGpu(*body, placement.bodies.at(id)[i],
                                                body->inputs[place - operands.begin()].value))
        return true;
    }
    return false;
  });
}

// Made-up inputs should suit the model, so a symbol that must equal others takes their value. If
// the user has named its value, the longest of those others makes way.
Shape UsualValues(const std::vector<GraphSymbol>& symbols) {
  Shape values;
  for (const GraphSymbol& s : symbols) values.push_back(s.symbol.usual);
  const auto value_of = [&](const Symbol& symbol) { return values[symbol.id]; };
  const auto set = [&](const Symbol& symbol, int64_t value) {
    values[symbol.id] = std::clamp(value, symbol.low, symbol.high);
  };
  for (const GraphSymbol& s : symbols) {
    for (const Size& equal : s.usual.empty() ? Sizes() : s.always_equal) {
      std::optional<Symbol> longest;
      for (const auto& [id, other] : equal.Symbols()) {
        if (symbols[id].usual.empty() && (!longest || other.high > longest->high)) longest = other;
      }
      if (longest) set(*longest, value_of(*longest) + value_of(s.symbol) - equal.At(value_of));
    }
    if (s.equal && (s.usual.empty() || !s.always_equal.empty()))
      set(s.symbol, s.equal->At(value_of));
  }
  return values;
}

fb::SymbolT DescribeSymbol(const GraphSymbol& s, const Shape& usual_values, SizeWriter& sizes) {
  const auto& [id, name, low, high, usual] = s.symbol;
  return {.name = name,
          .low = low,
          .high = high,
          .first = low,
          .usual = usual_values[id],
          .next = s.next ? static_cast<int>(sizes.Add(*s.next)) : -1,
          .is_length = s.is_length};
}

}  // namespace

ModelEdges AddEdges(const Graph& graph, const Placement& placement, ProgramWriter& writer) {
  ModelEdges edges;
  std::map<std::string, Place> read;
  std::map<std::string, Place> written;
  for (const auto& [input, output, is_in_place, grows] : graph.states) {
    const int id = std::ranges::find(graph.inputs, input.name, &NamedValue::name)->value;
    if (is_in_place) {
      read[input.name] = writer.AddState(graph[id].bytes(), GrowsOnGpu(graph, placement, id));
    } else {
      const Value& next = graph[std::ranges::find(graph.outputs, output, &NamedValue::name)->value];
      std::tie(read[input.name], written[output]) =
          writer.AddCarry(Max(graph[id].bytes(), next.bytes()).high());
    }
    fb::StateT& state = edges.states.emplace_back();
    state.input = std::make_unique<fb::PortT>(DescribePort(graph, input, writer.sizes()));
    state.output = output;
    state.grows = grows;
  }
  for (const bool is_output : {false, true}) {
    for (const NamedValue& tensor : is_output ? graph.outputs : graph.inputs) {
      Place& place = (is_output ? edges.output_places : edges.input_places).emplace_back();
      if (const auto& states = is_output ? written : read; states.contains(tensor.name)) {
        place = states.at(tensor.name);
        continue;
      }
      const Value& value = graph[tensor.value];
      fb::PortT& port = (is_output ? edges.outputs : edges.inputs)
                            .emplace_back(DescribePort(graph, tensor, writer.sizes()));
      if (value.size() == 0) continue;
      place = writer.AddPort(is_output ? fb::Role::Output : fb::Role::Input, value.bytes(),
                             TraitsOf(value.element).bytes);
      port.buffer = static_cast<int>(place.index);
    }
  }
  const Shape usual_values = UsualValues(graph.symbols());
  for (const GraphSymbol& symbol : graph.symbols())
    edges.symbols.push_back(DescribeSymbol(symbol, usual_values, writer.sizes()));
  return edges;
}

}  // namespace tiletune::model
