#include "tuner/model/graph/graph.h"

#include <algorithm>

#include <ranges>
#include "common/error.h"
#include "kernels/map/formula.h"
#include "kernels/ops/matmul/matmul.h"

namespace tiletune::model {

Size KernelCall::Columns() const {
  const bool may_be_open = !open_sizes.empty() && workload.As<Matmul>() != nullptr;
  return may_be_open ? MatmulSizes::Of(open_sizes).n : workload->Output().shape.back();
}

std::vector<int> Value::Reads() const {
  std::vector<int> reads;
  const auto add = [&](int value) {
    if (std::ranges::count(reads, value) == 0) reads.push_back(value);
  };
  if (const auto* map = As<Map>()) {
    for (const Term& read : TensorsRead(map->term)) reads.push_back(read.As<Read>()->tensor);
  } else if (const auto* call = As<KernelCall>()) {
    std::ranges::for_each(call->operands | std::views::values, add);
  } else if (const auto* control = As<Control>()) {
    add(control->condition);
    for (const Body& body : control->bodies) std::ranges::for_each(body.operands, add);
  } else if (const auto* result = As<Result>()) {
    add(result->control);
  } else if (const auto* measure = As<Measure>()) {
    add(measure->source);
  } else if (const auto* append = As<Append>()) {
    for (const Term& read : TensorsRead(append->part.term)) add(read.As<Read>()->tensor);
    add(append->state);
  }
  return reads;
}

int Graph::Add(Value value) {
  CheckTensorShape(value.shape);
  const auto* map = value.As<Map>();
  const auto* call = value.As<KernelCall>();
  const bool is_fixed = map != nullptr    ? map->is_fixed()
                        : call != nullptr ? call->open_sizes.empty()
                                          : value.As<SharedTensor>() != nullptr;
  value.is_constant = is_fixed && std::ranges::all_of(value.Reads(), [&](int read) {
                        return values_.at(read).is_constant;
                      });
  values_.push_back(std::move(value));
  return size() - 1;
}

int Graph::AddInput(Element element, const Sizes& shape, const SourceLocation& location) {
  return Add(Value{Input{}, element, shape, location});
}

int Graph::Add(SharedTensor tensor, const SourceLocation& location) {
  return Add(Value{tensor, tensor->element, tensor->shape, location});
}

int Graph::Add(Map map, const SourceLocation& location) {
  return Add(Value{map, map.term.element(), map.shape, location});
}

int Graph::Add(KernelCall call, const Sizes& shape, const SourceLocation& location) {
  return Add(Value{call, call.workload->Output().element, shape, location});
}

int Graph::AddStep(Map map, const SourceLocation& location) {
  const int id = Add(std::move(map), location);
  values_.back().is_constant = false;
  return id;
}

int Graph::AddHalves(int floats) {
  const Value& source = values_.at(floats);
  const Term term = Cast(ReadInOrder(*this, floats, source.shape), Element::kF16);
  const int halves = Add(Map{source.shape, term}, source.location);
  values_.back().unrounded = floats;
  return halves;
}

void Graph::Truncate(int size) { values_.erase(values_.begin() + size, values_.end()); }

void Graph::Redefine(int value, Map map) {
  Value& changed = values_.at(value);
  Require(ElementCount(map.shape) == changed.size(), "a value has changed its size");
  changed.element = map.term.element();
  changed.shape = map.shape;
  changed.source = std::move(map);
}

void Graph::Redefine(int value, KernelCall call) {
  values_.at(value).element = call.workload->Output().element;
  values_.at(value).source = std::move(call);
}

void Graph::Redefine(int value, Control control) { values_.at(value).source = std::move(control); }

void Graph::Redefine(int value, Append append) { values_.at(value).source = std::move(append); }

std::vector<int> Graph::Steps() const {
  std::vector<int> roots = checks;
  for (const NamedValue& output : outputs) roots.push_back(output.value);
  return InOrder(*this, roots, [&](int id) {
    const Value& value = values_.at(id);
    return !value.is_constant && value.As<Input>() == nullptr && value.size() != 0;
  });
}

std::vector<std::set<int>> Graph::Readers() const {
  std::vector<std::set<int>> readers(values_.size());
  for (const int step : Steps()) {
    for (const int read : values_[step].Reads()) readers[read].insert(step);
  }
  for (const NamedValue& output : outputs) readers[output.value].insert(kCaller);
  for (const int check : checks) readers[check].insert(kCaller);
  return readers;
}

int Graph::AddFault(std::string reason) {
  faults_->push_back(std::move(reason));
  return static_cast<int>(faults_->size());
}

// With no word from the user, the usual value is as far from either bound, in ratio.
Symbol Graph::AddSymbol(const std::string& name, const DimRange& range) {
  // A short range is most often a batch, which on a device is most often one.
  constexpr int64_t kShortRange = 16;
  const auto least = static_cast<double>(std::max<int64_t>(range.low, 1));
  const double guess =
      range.high <= kShortRange ? least : std::sqrt(least * static_cast<double>(range.high));
  const int64_t usual = range.usual.empty() ? std::llround(guess) : range.usual.back();
  const Symbol symbol{static_cast<int>(symbols_->size()), name, range.low, range.high,
                      std::clamp(usual, range.low, range.high)};
  return symbols_->emplace_back(GraphSymbol{symbol, range.usual}).symbol;
}

KernelCall CallOf(const Workload& example, const Sizes& sizes,
                  std::map<std::string, int> operands) {
  return {.workload = example->Resized(sizes.At(&Symbol::usual)),
          .operands = std::move(operands),
          .open_sizes = sizes.is_fixed() ? Sizes() : sizes};
}

Graph Graph::NewBody() const {
  Graph body;
  body.symbols_ = symbols_;
  body.faults_ = faults_;
  return body;
}

// With a stack of its own, since a model may be deeper than the thread's.
std::vector<int> InOrder(const Graph& graph, std::span<const int> roots,
                         const std::function<bool(int)>& is_wanted) {
  struct Visit {
    int value;
    bool is_ready;
  };
  std::vector<Visit> stack;
  const auto push_all = [&](std::span<const int> values) {
    for (size_t i = values.size(); i-- > 0;) stack.push_back({values[i], false});
  };
  std::set<int> seen;
  std::vector<int> order;
  for (push_all(roots); !stack.empty();) {
    const Visit visit = stack.back();
    stack.pop_back();
    if (visit.is_ready) {
      order.push_back(visit.value);
    } else if (is_wanted(visit.value) && seen.insert(visit.value).second) {
      stack.push_back({visit.value, true});
      push_all(graph[visit.value].Reads());
    }
  }
  return order;
}

void ChangeEachGraph(Graph& graph, const std::function<void(Graph&)>& change) {
  change(graph);
  for (const int id : graph.Steps()) {
    if (graph[id].As<Control>() == nullptr) continue;
    Control control = *graph[id].As<Control>();
    for (Body& body : control.bodies) {
      Graph changed = *body.graph;
      ChangeEachGraph(changed, change);
      body.graph = std::make_shared<const Graph>(std::move(changed));
    }
    graph.Redefine(id, std::move(control));
  }
}

void ForEachStep(const Graph& graph, const std::function<void(const Value&, double repeats)>& visit,
                 double repeats) {
  for (const int id : graph.Steps()) {
    visit(graph[id], repeats);
    if (const auto* control = graph[id].As<Control>()) {
      for (const Body& body : control->bodies)
        ForEachStep(*body.graph, visit, repeats * control->Repeats());
    }
  }
}

std::optional<int> AliasOf(const Graph& graph, const Map& map) {
  const auto* read = map.term.As<Read>();
  if (read == nullptr || graph[read->tensor].size() != ElementCount(map.shape)) return std::nullopt;
  const bool is_in_order = OffsetOf(map.term) == OffsetOf(map.shape, PositionsIn(map.shape));
  return is_in_order ? std::optional(read->tensor) : std::nullopt;
}

int PastAlias(const Graph& graph, int value) {
  const auto* map = graph[value].As<Map>();
  return map != nullptr ? AliasOf(graph, *map).value_or(value) : value;
}

std::optional<Map> MapOf(const Graph& graph, const Value& value) {
  if (const auto* map = value.As<Map>()) return *map;
  if (value.As<Append>() == nullptr) return std::nullopt;
  const Append& append = *value.As<Append>();
  const Sizes& room = graph[append.state].shape;
  Map map = append.part;
  for (auto axis = room.begin(); axis != room.end(); ++axis)
    map.strides.push_back(ElementCount(Sizes(axis + 1, room.end())));
  map.start = append.start * map.strides[append.axis];
  return map;
}

Term Inline(const Term& term, int value, const Map& map) {
  return Rewrite(term, [&](const Term& part) {
    if (!IsReadOf(part, value)) return part;
    const bool has_its_shape = part.As<Read>()->shape == map.shape;
    return ElementAt(map, has_its_shape ? part.args() : IndicesOf(map.shape, OffsetOf(part)));
  });
}

Term Traced(const Graph& graph, Term term, size_t max_terms,
            const std::function<bool(const Term&)>& is_wanted) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    for (const Term& read : TensorsRead(term)) {
      const int id = read.As<Read>()->tensor;
      const auto* const map = graph[id].As<Map>();
      if (map == nullptr || map->term.reduced_axes() != 0 || !is_wanted(read)) continue;
      const Term longer = Inline(term, id, *map);
      if (Subterms(longer).size() > max_terms) return term;
      term = longer;
      has_changed = true;
    }
  }
  return term;
}

Term RenumberReads(const Term& term, const std::function<int(int)>& number_of) {
  return Rewrite(term, [&](const Term& part) {
    const auto* read = part.As<Read>();
    return read == nullptr
               ? part
               : Term(Read{number_of(read->tensor), read->shape}, part.element(), part.args());
  });
}

bool IsReadOf(const Term& part, int value) {
  const auto* read = part.As<Read>();
  return read != nullptr && read->tensor == value;
}

Term ReadInOrder(const Graph& graph, int value, const Sizes& shape) {
  return {Read{value, shape}, graph[value].element, PositionsIn(shape)};
}

}  // namespace tiletune::model
