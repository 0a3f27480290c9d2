// Tensors that the runtime keeps from one run to the next.

#include "kernels/map/formula.h"
#include "kernels/map/rewrite.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

int PastAliases(const Graph& graph, int value) {
  while (PastAlias(graph, value) != value &&
         graph[PastAlias(graph, value)].shape == graph[value].shape)
    value = PastAlias(graph, value);
  return value;
}

Term Unwidened(const Term& term) {
  return term.Calls(Function::kCast) && term[0].element() == Element::kF16 ? term[0] : term;
}

// Each of the input's open extents is a symbol, and takes the output's.
void CarrySymbols(Graph& graph, const NamedValue& input, const NamedValue& output) {
  const Element element = graph[input.value].element;
  bool suits = element == graph[output.value].element && input.shape.size() == output.shape.size();
  for (size_t axis = 0; suits && axis < input.shape.size(); ++axis) {
    const Size& extent = input.shape[axis];
    const Size& next = output.shape[axis];
    if (extent.is_fixed()) {
      suits = extent == next;
    } else {
      std::optional<Size>& known = graph.symbols()[extent.Symbols().begin()->first].next;
      suits = known.value_or(next) == next;
      known = next;
    }
  }
  if (suits) return;
  throw InputError(
      "--state cannot feed '{}', which is {} {}, to '{}', which is {} {}; they need one type and "
      "rank, and each extent that changes needs bounds, as in --dim NAME=0..N, and must change "
      "alike in every state",
      output.name, TraitsOf(graph[output.value].element).name, FormatDims(output.shape), input.name,
      TraitsOf(element).name, FormatDims(input.shape));
}

class Growth {
 public:
  Growth(Graph& graph, const NamedValue& input, int output)
      : graph_(graph),
        past_(input.value),
        whole_(PastAliases(graph, output)),
        joined_(graph[whole_].unrounded.value_or(whole_)) {
    const auto [before, after] = std::ranges::mismatch(input.shape, graph[whole_].shape);
    axis_ = static_cast<int>(before - input.shape.begin());
  }

  // Whether the output is the input, with more after it.
  bool IsFound() const {
    const Sizes& shape = graph_[past_].shape;
    const auto* map = graph_[joined_].As<Map>();
    const auto* guard = map != nullptr ? map->term.As<Guard>() : nullptr;
    if (guard == nullptr || axis_ == std::ssize(shape) || map->shape != graph_[whole_].shape)
      return false;
    Sizes others = map->shape;
    others[axis_] = shape[axis_];
    const Terms at = PositionsIn(map->shape);
    const Term first = Unwidened(map->term[1]);
    return others == shape && IsAtMost(shape[axis_], map->shape[axis_]) &&
           guard->extent == shape[axis_] && map->term[0] == at[axis_] &&
           first.As<Read>() != nullptr && PastAliases(graph_, first.As<Read>()->tensor) == past_ &&
           OffsetOf(first) == OffsetOf(shape, at);
  }

  // The input and the output become views of one buffer, which this returns.
  NamedValue MakeRoom(const std::string& name) {
    const Value past = graph_[past_];
    const Map joined = *graph_[joined_].As<Map>();
    const SourceLocation location{graph_[joined_].location.node};
    const Size& length = past.shape[axis_];
    Sizes room = past.shape;
    room[axis_] = joined.shape[axis_].high();
    Sizes added = past.shape;
    added[axis_] = joined.shape[axis_] - length;
    Terms later = PositionsIn(added);
    later[axis_] = later[axis_] + length;
    const int part = graph_.Add(
        Map{added, Cast(ElementAt({joined.shape, joined.term[2]}, later), past.element)}, location);
    const int state = graph_.AddInput(past.element, room, past.location);
    const int grown =
        graph_.Add(Value{Append{state, part, axis_, length}, past.element, room, location});
    const auto view = [&](int of, const Sizes& shape) {
      return Term(Read{of, room}, past.element, PositionsIn(shape));
    };
    graph_.Redefine(past_, Map{past.shape, view(state, past.shape)});
    for (const int id : {whole_, joined_})
      graph_.Redefine(id, Map{joined.shape, Cast(view(grown, joined.shape), graph_[id].element)});
    graph_.checks.push_back(grown);
    graph_.symbols()[length.Symbols().begin()->first].is_length = true;
    return {name, state, room};
  }

 private:
  Graph& graph_;
  const int past_;
  const int whole_;
  // The same, or the floats that its halves are rounded from.
  const int joined_;
  int axis_ = 0;
};

}  // namespace

void KeepState(Graph& graph) {
  for (GraphState& state : graph.states) {
    const auto input = std::ranges::find(graph.inputs, state.input.name, &NamedValue::name);
    const auto output = std::ranges::find(graph.outputs, state.output, &NamedValue::name);
    state.input = *input;
    CarrySymbols(graph, *input, *output);
    Growth growth(graph, *input, output->value);
    if (!growth.IsFound()) continue;
    state.grows = true;
    *input = growth.MakeRoom(input->name);
    graph.outputs.erase(output);
  }
}

}  // namespace tiletune::model
