#include "tuner/model/graph/verify.h"

#include "common/error.h"
#include "kernels/map/verify.h"

namespace tiletune::model {
namespace {

bool Is(const Value& value, Element element, const Sizes& shape) {
  return value.element == element && value.size() == ElementCount(shape);
}

std::optional<std::string> FindFlaw(const Graph& graph, const Control& control) {
  if (!Is(graph[control.condition], Element::kBool, {})) return "its condition is not one bool";
  for (const Body& body : control.bodies) {
    const Graph& inner = *body.graph;
    const auto are_alike = [&](int operand, const NamedValue& port) {
      return Is(graph[operand], inner[port.value].element, port.shape);
    };
    if (!std::ranges::equal(body.operands, inner.inputs, are_alike))
      return "its operands are unlike its body's inputs";
    for (size_t i = 0; i < control.carried; ++i) {
      if (!are_alike(body.operands[i], inner.outputs.at(i)))
        return "its state changes its type or size";
    }
  }
  return std::nullopt;
}

std::optional<std::string> FindFlaw(const Graph& graph, const Value& value, const Result& result) {
  const Control& control = *graph[result.control].As<Control>();
  for (const Body& body : control.bodies) {
    const Value& output = (*body.graph)[body.graph->outputs.at(result.output).value];
    const Size rows =
        control.is_loop() && result.output >= control.carried ? control.turns.value() : 1;
    // Branches may differ in their sizes.
    const bool has_room =
        !control.is_loop() && value.element == output.element && !value.size().is_fixed();
    if (!has_room && !Is(value, output.element, {rows, output.size()}))
      return "it is unlike its body's output";
  }
  return std::nullopt;
}

std::optional<std::string> FindFlaw(const Graph& graph, const Value& value) {
  if (const auto* control = value.As<Control>()) return FindFlaw(graph, *control);
  if (const auto* result = value.As<Result>()) return FindFlaw(graph, value, *result);
  if (const auto* measure = value.As<Measure>())
    return Is(graph[measure->source], Element::kI64, {})
               ? std::nullopt
               : std::optional("it does not measure one int64");
  if (value.As<Append>() != nullptr) return FindFlaw(*MapOf(graph, value));
  if (const auto* map = value.As<Map>()) {
    if (!Is(value, map->term.element(), map->shape)) return "it is unlike its map";
    for (const Term& part : Subterms(map->term)) {
      const auto* read = part.As<Read>();
      if (read != nullptr && !Is(graph[read->tensor], part.element(), read->shape))
        return fmt::format("it reads %{} with another type or size", read->tensor);
    }
    return FindFlaw(*map);
  }
  const auto& [workload, operands, whole, open_sizes, lead, prologue] = *value.As<KernelCall>();
  // The workload of one with open sizes is only an example.
  const auto is_like = [&, is_open = !open_sizes.empty() || prologue](const Value& given,
                                                                      const Operand& wanted) {
    return is_open ? given.element == wanted.element : Is(given, wanted.element, wanted.shape);
  };
  if (!is_like(value, workload->Output())) return "it is unlike its kernel's output";
  const std::vector<Operand> inputs = workload->Inputs();
  for (const Operand& input : inputs) {
    if (!operands.contains(input.name) || !is_like(graph[operands.at(input.name)], input))
      return fmt::format("its {} is missing, or has another type or size", input.name);
  }
  const size_t sources = prologue ? TensorsRead(prologue->term).size() - 1 : 0;
  return inputs.size() + sources == operands.size() ? std::nullopt
                                                    : std::optional("it has an operand too many");
}

}  // namespace

void Verify(const Graph& graph, std::string_view after_pass) {
  const auto refuse = [&](int id, const std::string& flaw) {
    ReportBug(fmt::format("after the pass {}, %{} of '{}' is wrong: {}", after_pass, id,
                          graph[id].location.node, flaw));
  };
  const std::vector<int> steps = graph.Steps();
  std::set<int> to_come(steps.begin(), steps.end());
  for (const int id : steps) {
    if (std::ranges::any_of(graph[id].Reads(), [&](int read) { return to_come.contains(read); }))
      refuse(id, "it depends on itself");
    if (const std::optional<std::string> flaw = FindFlaw(graph, graph[id])) refuse(id, *flaw);
    if (const auto* control = graph[id].As<Control>()) {
      for (const Body& body : control->bodies) Verify(*body.graph, after_pass);
    }
    to_come.erase(id);
  }
  for (const NamedValue& output : graph.outputs) {
    if (graph[output.value].size() != ElementCount(output.shape))
      refuse(output.value, "it is unlike its output");
  }
}

}  // namespace tiletune::model
