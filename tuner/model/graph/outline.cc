#include "tuner/model/graph/outline.h"

#include <algorithm>

#include "common/overloaded.h"

namespace tiletune::model {
namespace {

Value Renumbered(Value value, const std::function<int(int)>& number_of) {
  const auto renumber = [&](int& id) { id = number_of(id); };
  std::visit(Overloaded{[](const Input&) {}, [](const SharedTensor&) {},
                        [&](Map& map) { map.term = RenumberReads(map.term, number_of); },
                        [&](KernelCall& call) {
                          for (auto& [name, operand] : call.operands) renumber(operand);
                        },
                        [&](Control& control) {
                          renumber(control.condition);
                          for (Body& body : control.bodies)
                            std::ranges::for_each(body.operands, renumber);
                        },
                        [&](Result& result) { renumber(result.control); },
                        [&](Measure& measure) { renumber(measure.source); },
                        [&](Append& append) {
                          renumber(append.state);
                          append.part.term = RenumberReads(append.part.term, number_of);
                        }},
             value.source);
  value.unrounded.reset();
  if (value.forms) std::ranges::for_each(value.forms->values, renumber);
  if (value.softmax) renumber(value.softmax->scores);
  return value;
}

}  // namespace

Body Outline(Graph& graph, const Mark& mark, const std::vector<int>& state,
             const std::vector<int>& outputs, bool hoists) {
  // What hangs on a size that is measured within does not say so by its reads.
  hoists = hoists && std::ssize(graph.symbols()) == mark.first_symbol;
  std::set<int> inside(state.begin(), state.end());
  const auto is_inside = [&](int id) { return inside.contains(id); };
  for (int id = mark.first_value; id < graph.size(); ++id) {
    if (!hoists || std::ranges::any_of(graph[id].Reads(), is_inside)) inside.insert(id);
  }
  const auto staying =
      std::stable_partition(graph.checks.begin() + static_cast<int>(mark.first_check),
                            graph.checks.end(), std::not_fn(is_inside));
  const std::vector<int> checks(staying, graph.checks.end());
  graph.checks.erase(staying, graph.checks.end());

  Graph body = graph.NewBody();
  std::vector<int> operands;
  std::map<int, int> numbers;
  // What has not been copied in is an input.
  const auto number_of = [&](int id) {
    const auto [number, is_new] = numbers.try_emplace(id);
    if (is_new) {
      number->second = body.AddInput(graph[id].element, graph[id].shape, graph[id].location);
      body.inputs.push_back({"", number->second, graph[id].shape});
      operands.push_back(id);
    }
    return number->second;
  };
  std::ranges::for_each(state, number_of);

  std::vector<int> roots = checks;
  roots.insert(roots.end(), outputs.begin(), outputs.end());
  const auto is_copied = [&](int id) {
    return !numbers.contains(id) && (is_inside(id) || graph[id].is_constant);
  };
  const std::function<void(std::span<const int>)> copy_in = [&](std::span<const int> wanted) {
    for (const int id : InOrder(graph, wanted, is_copied)) {
      if (graph[id].forms) copy_in(graph[id].forms->values);
      if (numbers.contains(id)) continue;
      const int copy = body.Add(Renumbered(graph[id], number_of));
      numbers[id] = copy;
    }
  };
  copy_in(roots);
  for (const int id : checks) body.checks.push_back(number_of(id));
  for (const int id : outputs) body.outputs.push_back({"", number_of(id), graph[id].shape});
  return {std::make_shared<const Graph>(std::move(body)), operands};
}

}  // namespace tiletune::model
