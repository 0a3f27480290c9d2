// Products of one input, such as a layer's queries, keys and values, as one product.

#include <algorithm>
#include <numeric>

#include "kernels/ops/matmul/matmul.h"
#include "kernels/ops/matmul/row_reader.h"
#include "tuner/model/passes/packed_weights.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

// With more rows than this in every run, a product of floats gains nothing.
constexpr int64_t kFewRows = 4;

struct Projection {
  int product;
  // The product, or its sum with a bias, which is then a formula of a column.
  int result;
  Term bias;
};

// Null unless it is a plain product by a constant.
const Matmul* AsProjection(const Graph& graph, int id) {
  const auto* const call = graph[id].As<KernelCall>();
  const Matmul* const matmul = call != nullptr ? call->workload.As<Matmul>() : nullptr;
  if (matmul == nullptr || matmul->rows().is_gathered() || matmul->params().batch != 1 ||
      graph[id].element != Element::kF32)
    return nullptr;
  const bool is_plain = PackedInputs(*matmul).size() + 1 == call->operands.size();
  return is_plain && HasConstantWeight(graph, *call) ? matmul : nullptr;
}

class Joiner {
 public:
  explicit Joiner(Graph& graph) : graph_(graph) {}

  void Join(const std::vector<int>& products, Decisions& decisions) {
    KernelCall call = *graph_[products[0]].As<KernelCall>();
    MatmulParams w = ParamsOf(products[0]);
    Sizes widths;
    std::set<std::string> nodes;
    for (const int id : products) {
      widths.emplace_back(ParamsOf(id).n);
      nodes.insert(graph_[id].location.node);
    }
    const Size rows = graph_[products[0]].size() / w.n;
    w.n = std::accumulate(widths.begin(), widths.end(), Size()).fixed();
    if (w.n * std::max(w.k, rows.high()) > kMaxModelElements) return;
    w.layout = Layout::kNK;
    call.workload = Workload::Make<Matmul>(w);
    if (!call.open_sizes.empty()) call.open_sizes = MatmulSizes{1, rows, w.n, w.k}.List();
    if (decisions.Decide("projections of " + Spell(call.workload),
                         {Topic::kFusion, {"joined", "apart"}, nodes}) != 0)
      return;

    for (const Operand& input : PackedInputs(*call.workload))
      call.operands[input.name] = Stack(products, widths, input);
    std::vector<Projection> projections;
    for (const int id : products) projections.push_back(WithBias(id));
    const Sizes shape = {rows, w.n};
    const SourceLocation location{graph_[products[0]].location.node};
    const int joined = AddBiases(graph_.Add(call, shape, location), projections, widths);
    Size first = 0;
    for (size_t i = 0; const Projection& projection : projections) {
      const Sizes own = graph_[projection.result].shape;
      const Terms at = IndicesOf({rows, widths[i]}, OffsetOf(own, PositionsIn(own)));
      graph_.Redefine(projection.result,
                      Map{own, Term(Read{joined, shape}, Element::kF32, {at[0], at[1] + first})});
      first += widths[i++];
    }
  }

 private:
  const MatmulParams& ParamsOf(int product) const {
    return AsProjection(graph_, product)->params();
  }

  // One of their packed inputs, with a row for each of all their columns.
  int Stack(const std::vector<int>& products, const Sizes& widths, const Operand& input) {
    const Size length = ElementCount(input.shape) / input.shape[0];
    const Terms at = PositionsIn({input.shape[0], length});
    const Term term = Choose(at[0], widths, [&](size_t i, const Term& column) {
      const int part = graph_[products[i]].As<KernelCall>()->operands.at(input.name);
      return ParamsOf(products[i]).layout == Layout::kNK
                 ? Term(Read{part, {widths[i], length}}, input.element, {column, at[1]})
                 : Term(Read{part, {length, widths[i]}}, input.element, {at[1], column});
    });
    return graph_.Add(Map{{input.shape[0], length}, term});
  }

  // To add minus zero changes nothing.
  Projection WithBias(int product) const {
    const Projection alone{product, product, LiteralOf(-0.0, Element::kF32)};
    for (int sums = product;
         readers_[sums].size() == 1 && !readers_[sums].contains(Graph::kCaller);) {
      const int reader = *readers_[sums].begin();
      const auto* const map = graph_[reader].As<Map>();
      if (map == nullptr || map->shape.empty() || graph_[reader].size() != graph_[product].size())
        break;
      if (AliasOf(graph_, *map) == sums) {
        sums = reader;
        continue;
      }
      if (!map->term.Calls(Function::kAdd) || map->shape.back() != ParamsOf(product).n) break;
      const int last = static_cast<int>(map->shape.size()) - 1;
      const auto is_constant = [&](const Term& read) {
        return graph_[read.As<Read>()->tensor].is_constant;
      };
      for (const size_t side : {0, 1}) {
        const Term& bias = map->term[1 - side];
        if (AliasOf(graph_, {map->shape, map->term[side]}) == sums && bias.axes() == Only(last) &&
            bias.is_fixed() && std::ranges::all_of(TensorsRead(bias), is_constant))
          return {product, reader, Substitute(bias, {{last, PositionOn(0, map->shape.back())}})};
      }
      break;
    }
    return alone;
  }

  int AddBiases(int sums, const std::vector<Projection>& projections, const Sizes& widths) {
    if (std::ranges::all_of(projections, [](const Projection& p) { return p.result == p.product; }))
      return sums;
    const Sizes shape = graph_[sums].shape;
    const int biases = graph_.Add(
        Map{{shape[1]}, Choose(PositionOn(0, shape[1]), widths, [&](size_t i, const Term& column) {
              return Substitute(projections[i].bias, {{0, column}});
            })});
    const Term bias(Read{biases, {shape[1]}}, Element::kF32, {PositionsIn(shape)[1]});
    return graph_.Add(Map{shape, ReadInOrder(graph_, sums, shape) + bias}, graph_[sums].location);
  }

  Graph& graph_;
  const std::vector<std::set<int>> readers_ = graph_.Readers();
};

}  // namespace

// Two products of floats stay apart, as they are most often a gate, which the second's epilogue
// takes.
void JoinProjections(Graph& graph, Decisions& decisions) {
  const std::vector<int> steps = graph.Steps();
  const bool has_cache =
      std::ranges::any_of(steps, [&](int id) { return graph[id].As<Append>() != nullptr; });
  std::map<std::tuple<int, int64_t, std::string>, std::vector<int>> by_input;
  for (const int id : steps) {
    const Matmul* const matmul = AsProjection(graph, id);
    if (matmul == nullptr) continue;
    const MatmulParams& w = matmul->params();
    const bool has_few_rows = (graph[id].size() / w.n).low() <= kFewRows;
    int data = graph[id].As<KernelCall>()->operands.at("data");
    while (PastAlias(graph, data) != data) data = PastAlias(graph, data);
    if (w.dtype.quantises_data || (has_cache && has_few_rows))
      by_input[{data, w.k, Spell(w.dtype)}].push_back(id);
  }
  Joiner joiner(graph);
  for (const auto& [input, products] : by_input) {
    if (std::ssize(products) > (AsProjection(graph, products[0])->dtype().quantises_data ? 1 : 2))
      joiner.Join(products, decisions);
  }
}

}  // namespace tiletune::model
