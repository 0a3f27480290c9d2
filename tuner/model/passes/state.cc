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

// The one buffer of a state that is written where it lies.
struct Room {
  Element element;
  Sizes shape;
  int axis;
  bool grows;
};

// What one graph makes of a state. It need not have the old value among its inputs.
class Update {
 public:
  Update(Graph& graph, std::optional<int> past, Sizes shape, int output)
      : graph_(graph),
        past_(past),
        shape_(std::move(shape)),
        whole_(PastAliases(graph, output)),
        joined_(graph[whole_].unrounded.value_or(whole_)) {}

  const Sizes& next_shape() const { return graph_[whole_].shape; }

  bool Keeps() const {
    const auto* map = graph_[whole_].As<Map>();
    const std::optional<int> widened =
        map != nullptr ? AliasOf(graph_, {map->shape, PastWidening(map->term)}) : std::nullopt;
    return past_ == widened.value_or(whole_) && next_shape() == shape_;
  }

  // A branch or a loop within may fail after the old value is gone.
  bool Replaces() const {
    return !past_ && std::ranges::none_of(graph_.Steps(), [&](int id) {
      return graph_[id].As<Control>() != nullptr;
    });
  }

  // The first along which the output's shape differs, if there is one.
  std::optional<int> ChangingAxis() const {
    const auto axis = std::ranges::mismatch(shape_, next_shape()).in1;
    return axis != shape_.end() ? std::optional<int>(axis - shape_.begin()) : std::nullopt;
  }

  // Whether the output is the input, with more after it.
  bool Grows() const {
    const auto* map = graph_[joined_].As<Map>();
    const auto* guard = map != nullptr ? map->term.As<Guard>() : nullptr;
    const int axis = ChangingAxis().value_or(-1);
    if (guard == nullptr || axis < 0 || map->shape != next_shape() || !DiffersOnlyAlong(axis))
      return false;
    const Terms at = PositionsIn(map->shape);
    const Term first = PastWidening(map->term[1]);
    return IsAtMost(shape_[axis], map->shape[axis]) && guard->extent == shape_[axis] &&
           map->term[0] == at[axis] && first.As<Read>() != nullptr &&
           PastAliases(graph_, first.As<Read>()->tensor) == past_ &&
           OffsetOf(first) == OffsetOf(shape_, at);
  }

  bool DiffersOnlyAlong(int axis) const {
    Sizes others = next_shape();
    if (others.size() != shape_.size()) return false;
    others[axis] = shape_[axis];
    return others == shape_;
  }

  // The input and the output become views of a new input, which this returns.
  int WriteIn(const Room& room) {
    const int state = graph_.AddInput(room.element, room.shape,
                                      past_ ? graph_[*past_].location : SourceLocation());
    const auto make_view = [&](int id, int of) {
      const Sizes& shape = graph_[id].shape;
      graph_.Redefine(id,
                      Map{shape, Cast(Term(Read{of, room.shape}, room.element, PositionsIn(shape)),
                                      graph_[id].element)});
    };
    if (!Keeps()) {
      const SourceLocation location{graph_[joined_].location.node};
      const Size start = past_ ? shape_[room.axis] : 0;
      const int part = past_ ? graph_.Add(NewPart(room.axis), location) : whole_;
      const Sizes& shape = graph_[part].shape;
      const Append append{
          state, {shape, Cast(ReadInOrder(graph_, part, shape), room.element)}, room.axis, start};
      graph_.checks.push_back(graph_.Add(Value{append, room.element, room.shape, location}));
      for (const int id : past_ ? std::set{whole_, joined_} : std::set<int>())
        make_view(id, graph_.checks.back());
    }
    if (past_) make_view(*past_, state);
    return state;
  }

 private:
  Map NewPart(int axis) const {
    const Map& joined = *graph_[joined_].As<Map>();
    Sizes added = shape_;
    added[axis] = joined.shape[axis] - shape_[axis];
    Terms later = PositionsIn(added);
    later[axis] = later[axis] + shape_[axis];
    return {added, ElementAt({joined.shape, joined.term[2]}, later)};
  }

  Graph& graph_;
  const std::optional<int> past_;
  const Sizes shape_;
  const int whole_;
  // The same, or the floats that its halves are rounded from.
  const int joined_;
};

// Empty unless each of them can be made where the state lies.
std::optional<Room> RoomFor(std::span<const Update> updates, const Sizes& shape, Element element) {
  if (shape.empty()) return std::nullopt;
  Room room{element, shape, 0, std::ranges::any_of(updates, &Update::Grows)};
  for (const Update& update : updates) room.axis = update.ChangingAxis().value_or(room.axis);
  for (const Update& update : updates) {
    if (!update.DiffersOnlyAlong(room.axis) ||
        !(update.Grows() || update.Keeps() || update.Replaces()))
      return std::nullopt;
    room.shape[room.axis] =
        std::max(room.shape[room.axis].high(), update.next_shape()[room.axis].high());
  }
  return room;
}

// The branch that the value comes straight out of.
const Result* BranchResultOf(const Graph& graph, int value) {
  value = PastAliases(graph, value);
  const auto* result =
      graph[PastAliases(graph, graph[value].unrounded.value_or(value))].As<Result>();
  return result != nullptr && !graph[result->control].As<Control>()->is_loop() ? result : nullptr;
}

// A run that fails must leave the state as it was. The branch's own sizes are always within bounds.
bool CanFailAfter(const Graph& graph, int control) {
  const std::vector<int> steps = graph.Steps();
  const auto is_own_size = [&](int id) {
    const auto* measure = graph[id].As<Measure>();
    const Result* const result =
        measure != nullptr ? BranchResultOf(graph, measure->source) : nullptr;
    return result != nullptr && result->control == control;
  };
  return std::any_of(std::ranges::find(steps, control), steps.end(), [&](int id) {
    return graph[id].As<Control>() != nullptr
               ? id != control
               : std::ranges::count(graph.checks, id) > 0 && !is_own_size(id);
  });
}

class StateKeeper {
 public:
  StateKeeper(Graph& graph, GraphState& state, bool as_halves)
      : graph_(graph),
        state_(state),
        input_(*std::ranges::find(graph.inputs, state.input.name, &NamedValue::name)),
        output_(*std::ranges::find(graph.outputs, state.output, &NamedValue::name)),
        stored_(as_halves && graph[input_.value].element == Element::kF32
                    ? Element::kF16
                    : graph[input_.value].element) {}

  void Run() {
    state_.input = input_;
    if (const Result* const result = BranchResultOf(graph_, output_.value);
        result != nullptr && KeepInBranches(*result))
      return;
    CarrySymbols(graph_, input_, output_);
    Update update(graph_, input_.value, input_.shape, output_.value);
    const std::optional<Room> room = RoomFor({&update, 1}, input_.shape, stored_);
    if (room && room->grows) Adopt(*room, update.WriteIn(*room));
  }

 private:
  bool KeepInBranches(const Result result) {
    Control control = *graph_[result.control].As<Control>();
    if (!IsOnlyFor(result.control) || CanFailAfter(graph_, result.control)) return false;
    std::deque<Graph> bodies;
    std::vector<Update> updates;
    for (const Body& body : control.bodies) {
      Graph& own = bodies.emplace_back(*body.graph);
      const size_t place = PlaceIn(body);
      updates.emplace_back(
          own, place < own.inputs.size() ? std::optional(own.inputs[place].value) : std::nullopt,
          input_.shape, own.outputs[result.output].value);
    }
    const std::optional<Room> room = RoomFor(updates, input_.shape, stored_);
    if (!room) return false;
    CarrySymbols(graph_, input_, output_);
    const int outer = graph_.AddInput(room->element, room->shape, graph_[input_.value].location);
    for (size_t i = 0; Body & body : control.bodies) {
      Graph& own = bodies[i];
      const size_t place = PlaceIn(body);
      own.inputs.resize(std::max(own.inputs.size(), place + 1));
      body.operands.resize(own.inputs.size());
      own.inputs[place] = {"", updates[i++].WriteIn(*room), room->shape};
      body.operands[place] = outer;
      own.outputs[result.output] = {"", own.Add(Map{{0}, LiteralOf(0, Element::kF32)}), {0}};
      body.graph = std::make_shared<const Graph>(std::move(own));
    }
    graph_.Redefine(result.control, control);
    Adopt(*room, outer);
    return true;
  }

  // Past the end if the body does not read the state.
  size_t PlaceIn(const Body& body) const {
    return std::ranges::find(body.operands, input_.value) - body.operands.begin();
  }

  // Whether nothing else reads the state, before the branch or after it.
  bool IsOnlyFor(int control) const {
    const std::vector<std::set<int>> readers = graph_.Readers();
    const auto is_read_again = [&](int id) { return readers[id].size() > 1; };
    return std::ranges::all_of(readers[input_.value], [&](int id) { return id == control; }) &&
           std::ranges::none_of(
               InOrder(graph_, {&output_.value, 1}, [&](int id) { return id != control; }),
               is_read_again) &&
           std::ranges::count(graph_.outputs, output_.value, &NamedValue::value) == 1;
  }

  void Adopt(const Room& room, int input) {
    state_.is_in_place = true;
    state_.grows = room.grows;
    if (room.grows)
      graph_.symbols()[input_.shape[room.axis].Symbols().begin()->first].is_length = true;
    *std::ranges::find(graph_.inputs, input_.name, &NamedValue::name) = {input_.name, input,
                                                                         room.shape};
    graph_.outputs.erase(std::ranges::find(graph_.outputs, output_.name, &NamedValue::name));
  }

  Graph& graph_;
  GraphState& state_;
  const NamedValue input_;
  const NamedValue output_;
  const Element stored_;
};

}  // namespace

void KeepState(Graph& graph, bool as_halves) {
  for (GraphState& state : graph.states) StateKeeper(graph, state, as_halves).Run();
}

}  // namespace tiletune::model
