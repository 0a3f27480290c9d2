#include "tuner/model/graph/print.h"

#include "common/text.h"
#include "kernels/map/print.h"

namespace tiletune::model {
namespace {

std::string Indented(const std::string& lines) {
  return "\n    " + Join(Split(lines, '\n'), "\n    ");
}

// Names are the model's own text, and must keep to their line.
std::string Quoted(const std::string& name) { return "'" + Printable(name) + "'"; }

std::string PrintValue(const Graph& graph, int id) {
  const Value& value = graph[id];
  std::string what = value.is_constant              ? "constant"
                     : value.As<Input>() != nullptr ? "input"
                                                    : "map";
  std::string body;
  if (const auto* map = value.As<Map>(); map != nullptr && !value.is_constant)
    body = Indented(tiletune::Print(map->term));
  if (const auto* call = value.As<KernelCall>(); call != nullptr && !value.is_constant) {
    what = Spell(Tunable(call->workload));
    for (const auto& [name, operand] : call->operands)
      what += fmt::format(" {}=%{}", name, operand);
    if (!call->open_sizes.empty()) what += " sizes=" + FormatDims(call->open_sizes);
    if (const Epilogue* epilogue = call->workload->epilogue())
      body = Indented(tiletune::Print(TermOf(*epilogue, call->workload->dtype()), OperandName));
    if (call->prologue)
      body += Indented("prologue, of its sources:\n" + tiletune::Print(call->prologue->term));
  }
  if (const auto* control = value.As<Control>()) {
    what = fmt::format("{} %{}", control->is_loop() ? "while" : "if", control->condition);
    for (const auto& [inner, operands] : control->bodies) {
      body += Indented(fmt::format("body of %{}:", fmt::join(operands, ", %")) +
                       Indented(std::string(Trim(Print(*inner)))));
    }
  }
  if (const auto* result = value.As<Result>())
    what = fmt::format("output {} of %{}", result->output, result->control);
  if (const auto* measure = value.As<Measure>())
    what = fmt::format("measure %{} as {}, within {}..{}", measure->source,
                       Quoted(measure->symbol.name), measure->symbol.low, measure->symbol.high);
  if (const auto* append = value.As<Append>())
    what = fmt::format("append {} to %{} along axis {} at {}", Print(append->part.term),
                       append->state, append->axis, append->start);
  const auto& [node, tensor, order] = value.location;
  return fmt::format("%{}: {}[{}] = {}{}{}{}\n", id, TraitsOf(value.element).name,
                     fmt::join(value.shape, ","), what,
                     tensor.empty() ? "" : "  tensor " + Quoted(tensor),
                     node.empty() ? "" : "  node " + Quoted(node), body);
}

}  // namespace

std::string Print(const Graph& graph) {
  std::string text;
  std::set<int> printed;
  const auto print = [&](int id) {
    if (printed.insert(id).second) text += PrintValue(graph, id);
  };
  for (const NamedValue& input : graph.inputs) print(input.value);
  for (const int id : graph.Steps()) {
    std::ranges::for_each(graph[id].Reads(), print);
    print(id);
  }
  for (const NamedValue& output : graph.outputs) {
    print(output.value);
    text += fmt::format("output {} = %{}\n", Quoted(output.name), output.value);
  }
  return text;
}

}  // namespace tiletune::model
