#include <algorithm>
#include <numeric>

#include "kernels/ops/attention/attention.h"
#include "kernels/ops/matmul/matmul.h"
#include "tuner/model/graph/graph.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

// A chain of reshapes and transposes can double an index's size at each link.
constexpr size_t kMaxViewTerms = 200;

// Whether it only says where each element lies. A constant is better rearranged once and for all,
// unless that would spread it out.
bool IsView(const Graph& graph, const Value& value) {
  const auto* map = value.As<Map>();
  if (map == nullptr || value.size() == 0) return false;
  if (map->term.As<Literal>() != nullptr) return true;
  const auto* read = map->term.As<Read>();
  if (read == nullptr || value.Reads().size() > 1 || Subterms(map->term).size() > kMaxViewTerms)
    return false;
  return !value.is_constant || graph[read->tensor].size() < value.size();
}

Map ThroughViews(const Graph& graph, Map map) {
  for (const Term& part : TensorsRead(map.term)) {
    const int read = part.As<Read>()->tensor;
    if (IsView(graph, graph[read])) map.term = Inline(map.term, read, *graph[read].As<Map>());
  }
  return map;
}

// Roughly how far the offset moves with a step along the axis, or 0 if it does not.
int64_t RoughStride(const Term& offset, int axis) {
  const Multiples sum = MultiplesOf(offset);
  int64_t stride = 0;
  for (size_t i = 0; i < sum.atoms.size(); ++i) {
    const int64_t size = std::abs(sum.factors[i].high());
    if (sum.atoms[i].Uses(axis) && (stride == 0 || size < stride)) stride = size;
  }
  return stride;
}

std::optional<Term> LargestRead(const Graph& graph, const Map& map) {
  std::optional<Term> largest;
  int64_t most = 0;
  for (const Term& part : Subterms(map.term)) {
    if (part.As<Read>() == nullptr || graph[part.As<Read>()->tensor].is_constant) continue;
    int64_t count = 1;
    for (int axis = 0; const Size& extent : map.shape)
      count *= part.Uses(axis++) ? extent.high() : 1;
    if (count > most) std::tie(largest, most) = std::pair(part, count);
  }
  return largest;
}

// Outermost first. An axis along which that read does not move keeps its place.
std::vector<int> MemoryOrder(const Graph& graph, const Map& map) {
  std::vector<int> order(map.shape.size());
  std::iota(order.begin(), order.end(), 0);
  const std::optional<Term> read = LargestRead(graph, map);
  if (!read) return order;
  const auto stride = [offset = OffsetOf(*read)](int axis) { return RoughStride(offset, axis); };
  std::vector<int> moving = order;
  std::erase_if(moving, [&](int axis) { return stride(axis) == 0; });
  std::ranges::stable_sort(moving, std::greater(), stride);
  for (size_t next = 0; int& axis : order) {
    if (stride(axis) != 0) axis = moving[next++];
  }
  return order;
}

Terms Permuted(const Terms& indices, const std::vector<int>& order) {
  Terms permuted;
  for (const int axis : order) permuted.push_back(indices[axis]);
  return permuted;
}

// Maps that work element by element keep the order that they find. So one that gathers or reduces
// starts a region, which may also be in the map's own order, or have its channels last.
std::vector<int> DecideOrder(const Graph& graph, const Value& value, Decisions& decisions) {
  const Map& map = *value.As<Map>();
  const std::vector<int> usual = MemoryOrder(graph, map);
  const std::optional<Term> read = LargestRead(graph, map);
  if (!read || IsView(graph, value) ||
      (map.term.reduced_axes() == 0 && graph[read->As<Read>()->tensor].size() == value.size()))
    return usual;
  std::vector<std::vector<int>> orders = {usual, usual};
  std::ranges::sort(orders.back());
  if (usual.size() == 4) orders.push_back({0, 2, 3, 1});
  std::map<std::string, std::vector<int>> by_name;
  Question question{Topic::kForm, {}, {value.location.node}};
  for (const std::vector<int>& order : orders) {
    std::vector<int> long_axes = order;
    std::erase_if(long_axes, [&](int axis) { return map.shape[axis] == 1; });
    const std::string name = fmt::format("axes {}", fmt::join(long_axes, ","));
    if (by_name.emplace(name, order).second) question.options.push_back(name);
  }
  if (by_name.size() == 1) return usual;
  const std::string site =
      fmt::format("layout of map:{} of {} operations, read as {}", FormatDims(map.shape),
                  CountOperations({{}, map.term}), question.options.front());
  return by_name.at(question.options[decisions.Decide(site, question)]);
}

void ArrangeMap(Graph& graph, int id, Decisions& decisions) {
  graph.Redefine(id, ThroughViews(graph, *graph[id].As<Map>()));
  const Map map = *graph[id].As<Map>();
  const std::vector<int> order = DecideOrder(graph, graph[id], decisions);
  const Map stored = Transpose(map, order);
  SourceLocation location = graph[id].location;
  location.order = order;
  if (IsView(graph, graph[id])) {
    const std::optional<int> source = AliasOf(graph, stored);
    if (source && graph[*source].location.tensor.empty()) graph.location(*source) = location;
  } else if (!std::ranges::is_sorted(order)) {
    const Read read{graph.Add(stored, location), stored.shape};
    graph.Redefine(id, Map{map.shape, Term(read, map.term.element(),
                                           Permuted(PositionsIn(map.shape), order))});
  }
}

// Of matrices that lie whole in another tensor, as those of a cache do: how far apart they are.
std::optional<Size> MatrixStride(const Map& matrices) {
  if (matrices.term.As<Read>() == nullptr) return std::nullopt;
  const Terms at = PositionsIn(matrices.shape);
  const Term offset = OffsetOf(matrices.term);
  const Size whole = matrices.shape[1] * matrices.shape[2];
  const Size stride = matrices.shape[0] == 1 ? whole : StrideAlong(offset, 0).value_or(0);
  // A GPU's vectors must stay aligned.
  const bool is_aligned =
      ContentOf(stride) % std::gcd<int64_t>(ContentOf(matrices.shape[2]), 4) == 0;
  const bool are_whole = offset == at[0] * stride + at[1] * matrices.shape[2] + at[2];
  return are_whole && is_aligned && IsAtMost(0, stride) ? std::optional(stride) : std::nullopt;
}

// A weight that is packed is always [n,k], as it is in a workload that a user would write. Another
// is taken in whichever order needs no transposing.
void ArrangeProduct(Graph& graph, int id) {
  KernelCall call = *graph[id].As<KernelCall>();
  const auto* const matmul = call.workload.As<Matmul>();
  if (matmul != nullptr && matmul->params().layout == Layout::kKN) {
    MatmulParams w = matmul->params();
    MatmulSizes s = call.open_sizes.empty() ? MatmulSizes::Of(w) : MatmulSizes::Of(call.open_sizes);
    int& weight = call.operands.at("weight");
    const auto seen_as = [&](const Sizes& shape, const std::vector<int>& order) {
      const Term read(Read{weight, {s.batch, s.k, s.n}}, graph[weight].element,
                      Permuted(PositionsIn(shape), order));
      return Map{shape, IsView(graph, graph[weight])
                            ? Inline(read, weight, *graph[weight].As<Map>())
                            : read};
    };
    const Map turned = seen_as({s.batch, s.n, s.k}, {0, 2, 1});
    const bool runs_along_k =
        turned.term.As<Read>() != nullptr && StrideAlong(OffsetOf(turned.term), 2) == 1;
    const bool turns = w.packs_ahead || (runs_along_k && s.k.is_fixed());
    const Map stored = turns ? turned : seen_as({s.batch, s.k, s.n}, {0, 1, 2});
    const std::optional<Size> stride =
        call.open_sizes.empty() || w.packs_ahead ? std::nullopt : MatrixStride(stored);
    if (stride) {
      weight = stored.term.As<Read>()->tensor;
      s.weight_stride = *stride;
      call.open_sizes = s.List();
    } else if (turns) {
      weight = graph.Add(turned, {graph[weight].location.node});
    }
    w.layout = turns ? Layout::kNK : Layout::kKN;
    call.workload = Workload::Make<Matmul>(w);
  }
  for (auto& [name, operand] : call.operands) operand = PastAlias(graph, operand);
  graph.Redefine(id, call);
}

// Heads are read where they lie, as long as each position's values are side by side.
void ReadInPlace(const Graph& graph, int& operand, HeadStrides& strides) {
  if (!IsView(graph, graph[operand])) return;
  const Map& view = *graph[operand].As<Map>();
  if (view.term.As<Read>() == nullptr) return;
  const Term offset = OffsetOf(view.term);
  const Terms at = PositionsIn(view.shape);
  const auto along = [&](int axis, const Size& usual) {
    return view.shape[axis] == 1 ? usual : StrideAlong(offset, axis).value_or(0);
  };
  const HeadStrides own{MultiplesOf(offset).constant, along(0, strides.batch),
                        along(1, strides.head), along(2, strides.position)};
  const auto is_forwards = [](const Size& stride) { return IsAtMost(0, stride); };
  if (offset != at[0] * own.batch + at[1] * own.head + at[2] * own.position + at[3] + own.start ||
      !std::ranges::all_of(Sizes{own.start, own.batch, own.head, own.position}, is_forwards))
    return;
  operand = view.term.As<Read>()->tensor;
  strides = own;
}

// If its tensors turn out to lie as a workload can say, it is just the kernel that is tuned.
void ArrangeAttention(Graph& graph, int id) {
  KernelCall call = *graph[id].As<KernelCall>();
  AttentionParams w = call.workload.As<Attention>()->params();
  AttentionSizes s = AttentionSizes::Of(call.open_sizes);
  ReadInPlace(graph, call.operands.at("query"), s.query);
  ReadInPlace(graph, call.operands.at("key"), s.key);
  ReadInPlace(graph, call.operands.at("value"), s.value);
  w.is_by_token = s.key.position != w.d;
  call.workload = Workload::Make<Attention>(w);
  const auto is_whole = [&](const Operand& input) {
    return graph[call.operands.at(input.name)].size() == ElementCount(input.shape);
  };
  const bool is_plain = s.List() == AttentionSizes::Of(w).List() &&
                        std::ranges::all_of(call.workload->Inputs(), is_whole) &&
                        w.formula->is_fixed();
  call.open_sizes = is_plain ? Sizes() : s.List();
  graph.Redefine(id, call);
}

void ArrangeControl(Graph& graph, int id) {
  Control control = *graph[id].As<Control>();
  control.condition = PastAlias(graph, control.condition);
  for (Body& body : control.bodies) {
    for (int& operand : body.operands) operand = PastAlias(graph, operand);
  }
  graph.Redefine(id, control);
}

}  // namespace

void ChooseLayouts(Graph& graph, Decisions& decisions) {
  for (const int id : graph.Steps()) {
    if (graph[id].As<Map>() != nullptr) ArrangeMap(graph, id, decisions);
    if (const auto* call = graph[id].As<KernelCall>()) {
      if (call->workload.As<Attention>() != nullptr) ArrangeAttention(graph, id);
      ArrangeProduct(graph, id);
    }
    if (graph[id].As<Control>() != nullptr) ArrangeControl(graph, id);
    if (const auto* append = graph[id].As<Append>())
      graph.Redefine(id, Append{append->state, ThroughViews(graph, append->part), append->axis,
                                append->start});
  }
}

}  // namespace tiletune::model
