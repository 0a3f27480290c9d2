#include "tuner/model/passes/attention_pattern.h"

#include <algorithm>

#include "kernels/ops/attention/attention.h"
#include "kernels/ops/matmul/matmul.h"

namespace tiletune::model {
namespace {

using enum Function;

// A score's formula is written out for each vector of a register tile.
constexpr size_t kMaxScoreTerms = 160;

int ValueRead(const Term& read) { return read.As<Read>()->tensor; }

// Reads of one element are then equal, whatever shape each saw the value in.
Term WithFlatReads(const Term& term) {
  return Rewrite(term, [](const Term& part) {
    const auto* read = part.As<Read>();
    return read == nullptr ? part
                           : Term(Read{read->tensor, {ElementCount(read->shape)}}, part.element(),
                                  {OffsetOf(part)});
  });
}

// A product of floats, by a kernel or by a map, with all of its matrices' rows counted together.
struct Matrices {
  Size count;
  Size rows_of_each;
  Size columns;
  Size depth;
  bool is_bfloat16;
  std::function<std::pair<Term, Term>(const Term& row, const Term& column, const Term& k)> factors;

  Size rows() const { return count * rows_of_each; }
};

std::optional<Matrices> AsMatrices(const Graph& graph, const KernelCall& call) {
  const auto* const matmul = call.workload.As<Matmul>();
  if (matmul == nullptr || matmul->packs_ahead() || matmul->params().layout != Layout::kKN ||
      matmul->dtype().data != Element::kF32)
    return std::nullopt;
  const MatmulSizes s = call.open_sizes.empty() ? MatmulSizes::Of(matmul->params())
                                                : MatmulSizes::Of(call.open_sizes);
  const int data = call.operands.at("data");
  const int weight = call.operands.at(kWeight);
  const auto factors = [=, &graph](const Term& row, const Term& column, const Term& k) {
    const Term matrix = s.batch == 1 ? 0 : FloorDivide(row, s.m);
    return std::pair(
        Term(Read{data, {s.batch * s.m, s.k}}, Element::kF32, {row, k}),
        Cast(Term(Read{weight, {s.batch, s.k, s.n}}, graph[weight].element, {matrix, k, column}),
             Element::kF32));
  };
  return Matrices{s.batch, s.m, s.n, s.k, matmul->dtype().is_bfloat16(), factors};
}

std::optional<Matrices> AsMatrices(const Graph& graph, int id) {
  if (const auto* call = graph[id].As<KernelCall>()) return AsMatrices(graph, *call);
  const auto* const map = graph[id].As<Map>();
  const auto* const sum = map != nullptr ? map->term.As<Reduction>() : nullptr;
  if (sum == nullptr || sum->function != kAdd || map->term.args().size() != 2 ||
      !map->term[0].Calls(kMul) || map->term.element() != Element::kF32 || map->shape.size() < 2)
    return std::nullopt;
  const Sizes rows(map->shape.begin(), map->shape.end() - 1);
  const auto factors = [rows, term = map->term](const Term& row, const Term& column,
                                                const Term& k) {
    Substitution at = {{AxisOf(term[1]), k}, {static_cast<int>(rows.size()), column}};
    for (int axis = 0; const Term& index : IndicesOf(rows, row)) at.emplace(axis++, index);
    return std::pair(Substitute(term[0][0], at), Substitute(term[0][1], at));
  };
  return Matrices{ElementCount(Sizes(rows.begin(), rows.end() - 1)),
                  rows.back(),
                  map->shape.back(),
                  LengthOf(map->term),
                  false,
                  factors};
}

Matrices Transposed(const Matrices& x) {
  const auto factors = [x](const Term& row, const Term& column, const Term& k) {
    const auto [left, right] = x.factors(FloorDivide(row, x.columns) * x.rows_of_each + column,
                                         Remainder(row, x.columns), k);
    return std::pair(right, left);
  };
  return {x.count, x.columns, x.rows_of_each, x.depth, x.is_bfloat16, factors};
}

// A softmax takes each row's largest off anyway, which some models do before it.
int PastShift(const Graph& graph, const SoftmaxOf& softmax) {
  const auto* const map = graph[softmax.scores].As<Map>();
  if (softmax.is_safe || map == nullptr || !map->term.Calls(kSub)) return softmax.scores;
  const Term& x = map->term[0];
  const Term& shift = map->term[1];
  if (x.As<Read>() == nullptr || shift.As<Read>() == nullptr ||
      x != ReadInOrder(graph, ValueRead(x), map->shape) ||
      graph[ValueRead(shift)].As<Map>() == nullptr)
    return softmax.scores;
  const int last = static_cast<int>(map->shape.size()) - 1;
  const Term largest = Reduce(kMax, {map->shape.back()},
                              [&](const Terms& key) { return Substitute(x, {{last, key[0]}}); });
  return Inline(shift, ValueRead(shift), *graph[ValueRead(shift)].As<Map>()) == largest
             ? ValueRead(x)
             : softmax.scores;
}

// With the axes before the queries' as a batch and heads.
Sizes ScoreShape(Sizes shape) {
  while (shape.size() < 3) shape.insert(shape.begin(), 1);
  const auto heads = shape.end() - 3;
  const Size batch = ElementCount(Sizes(shape.begin(), heads));
  return heads->is_fixed() ? Sizes{batch, heads[0], heads[1], heads[2]}
                           : Sizes{batch * heads[0], 1, heads[1], heads[2]};
}

// The softmax that the weights are, and whether its NaNs become zeros on the way.
std::optional<std::pair<int, bool>> FindSoftmax(const Graph& graph, const Matrices& blend) {
  const Terms at = PositionsIn({blend.count, blend.rows_of_each, blend.columns, blend.depth});
  const Term row = at[0] * blend.rows_of_each + at[1];
  Term weight =
      WithFlatReads(Traced(graph, blend.factors(row, at[2], at[3]).first, kMaxScoreTerms,
                           [&](const Term& read) { return !graph[ValueRead(read)].softmax; }));
  // A model in halves may take only its softmax in floats.
  if (weight.Calls(kCast) && weight[0].Calls(kCast) && weight[0].element() == Element::kF16)
    weight = Term(weight[0][0]);
  const Terms reads = TensorsRead(weight);
  if (reads.size() != 1 || !graph[ValueRead(reads[0])].softmax) return std::nullopt;
  const Term& p = reads[0];
  const Value& softmax = graph[ValueRead(p)];
  if (softmax.shape.back() != blend.depth || softmax.size() != blend.rows() * blend.depth ||
      OffsetOf(p) != row * blend.depth + at[3] || p.element() != Element::kF32)
    return std::nullopt;
  if (weight != p && weight != Select(!Equal(p, p), 0, p)) return std::nullopt;
  return std::pair(ValueRead(p), weight != p);
}

// Positions are often compared as int64s, which are slow in vectors, and which shaders lack.
Term WithShortComparisons(const Term& term) {
  return Rewrite(term, [](const Term& part) {
    if (!part.Calls(kLess) && !part.Calls(kEqual)) return part;
    const std::optional<Term> a = AsIndex(part[0]);
    const std::optional<Term> b = AsIndex(part[1]);
    if (!a || !b) return part;
    return Apply(part.As<Call>()->function, {Cast(*a, Element::kI32), Cast(*b, Element::kI32)});
  });
}

// Whether it is only arithmetic on its positions, as a range is.
bool IsCounting(const Graph& graph, int id) {
  const auto is_integer = [](const Term& read) { return !IsReal(read.element()); };
  return !IsReal(graph[id].element) &&
         TensorsRead(
             Traced(graph, ReadInOrder(graph, id, graph[id].shape), kMaxScoreTerms, is_integer))
             .empty();
}

// With all that is as large as a head's scores worked out in place, and all that reads nothing.
Term TraceScore(const Graph& graph, int scores, const Sizes& shape) {
  const auto is_wanted = [&](const Term& read) {
    const int id = ValueRead(read);
    const Term& term = graph[id].As<Map>()->term;
    const auto is_costly = [](const Term& part) { return part.As<Lookup>() != nullptr; };
    if (std::ranges::any_of(Subterms(term), is_costly)) return false;
    return graph[id].size() == ElementCount(shape) ||
           (read.Uses(kQueryAxis) && read.Uses(kKeyAxis)) || term.As<Read>() != nullptr ||
           IsCounting(graph, id);
  };
  return WithShortComparisons(
      WithFlatReads(Traced(graph, ReadInOrder(graph, scores, shape), kMaxScoreTerms, is_wanted)));
}

// Empty if a step outside reads any of them.
std::optional<std::set<std::string>> NodesBetween(const Graph& graph, int first, int last,
                                                  const std::vector<std::set<int>>& readers) {
  std::set<int> between = {first};
  std::set<std::string> nodes = {graph[last].location.node};
  for (std::vector<int> ahead = {first}; !ahead.empty();) {
    const int id = ahead.back();
    ahead.pop_back();
    nodes.insert(graph[id].location.node);
    for (const int reader : readers[id]) {
      if (reader == last) continue;
      if (reader == Graph::kCaller || reader > last || graph[reader].As<Map>() == nullptr)
        return std::nullopt;
      if (between.insert(reader).second) ahead.push_back(reader);
    }
  }
  return nodes;
}

std::optional<AttentionPattern> FindBefore(const Graph& graph, int id, const Matrices& blend,
                                           const std::vector<std::set<int>>& readers) {
  const auto is_head = [](const Size& size) { return size.is_fixed() && size <= kMaxHeadSize; };
  if (!is_head(blend.columns)) return std::nullopt;
  const std::optional<std::pair<int, bool>> weights = FindSoftmax(graph, blend);
  if (!weights) return std::nullopt;
  const SoftmaxOf softmax = *graph[weights->first].softmax;
  const Sizes shape = ScoreShape(graph[weights->first].shape);
  const Term score = TraceScore(graph, PastShift(graph, softmax), shape);

  const Terms at = PositionsIn(shape);
  const Term row = OffsetOf({shape[0], shape[1], shape[2]}, {at[0], at[1], at[2]});
  for (const Term& raw : TensorsRead(score)) {
    const std::optional<Matrices> first = AsMatrices(graph, ValueRead(raw));
    if (!first || first->rows() != blend.rows() || first->columns != shape[kKeyAxis] ||
        !is_head(first->depth) || first->is_bfloat16 != blend.is_bfloat16 ||
        OffsetOf(raw) != OffsetOf(shape, at))
      continue;
    const auto nodes = NodesBetween(graph, ValueRead(raw), id, readers);
    const auto [query, key] =
        first->factors(row, at[kKeyAxis], PositionOn(kSizeAxis, first->depth));
    const Term value =
        blend.factors(row, PositionOn(kSizeAxis, blend.columns), at[kKeyAxis]).second;
    if (!nodes || query.Uses(kKeyAxis) || key.Uses(kQueryAxis) || value.Uses(kQueryAxis)) continue;

    // Nothing else that it reads may hang on the first product.
    const Term formula = Replace(score, raw, UnboundScore());
    std::vector<int> others;
    for (const Term& term : {formula, value}) {
      for (const Term& read : TensorsRead(term)) others.push_back(ValueRead(read));
    }
    const std::vector<int> behind =
        InOrder(graph, others, [&](int read) { return read >= ValueRead(raw); });
    if (std::ranges::count(behind, ValueRead(raw)) > 0) continue;
    const SoftmaxKind kind = weights->second   ? SoftmaxKind::kNoNan
                             : softmax.is_safe ? SoftmaxKind::kSafe
                                               : SoftmaxKind::kPlain;
    return AttentionPattern{shape,
                            first->depth.fixed(),
                            blend.columns.fixed(),
                            query,
                            key,
                            value,
                            formula,
                            kind,
                            first->is_bfloat16,
                            *nodes};
  }
  return std::nullopt;
}

}  // namespace

bool HasRawScore(const Term& term) {
  return std::ranges::count(Subterms(term), UnboundScore()) > 0;
}

std::optional<AttentionPattern> FindAttention(const Graph& graph, int id,
                                              const std::vector<std::set<int>>& readers) {
  const std::optional<Matrices> blend = AsMatrices(graph, id);
  if (!blend) return std::nullopt;
  std::optional<AttentionPattern> found = FindBefore(graph, id, *blend, readers);
  if (found || !blend->rows_of_each.is_fixed() || blend->columns.low() == 0) return found;
  found = FindBefore(graph, id, Transposed(*blend), readers);
  if (found) found->is_transposed = true;
  return found;
}

std::optional<Term> AsIndex(const Term& integers) {
  if (integers.is_index()) return integers;
  if (integers.element() != Element::kI32 && integers.element() != Element::kI64)
    return std::nullopt;
  if (const auto* literal = integers.As<Literal>()) {
    const int64_t whole = literal->number.whole;
    return whole > INT32_MIN / 2 && whole < INT32_MAX / 2 ? std::optional<Term>(whole)
                                                          : std::nullopt;
  }
  Terms indices;
  for (const Term& arg : integers.As<Call>() != nullptr ? integers.args() : Terms()) {
    const std::optional<Term> index = AsIndex(arg);
    if (!index) return std::nullopt;
    indices.push_back(*index);
  }
  std::optional<Term> index;
  if (integers.Calls(kCast)) index = indices[0];
  if (integers.Calls(kAdd)) index = indices[0] + indices[1];
  if (integers.Calls(kSub)) index = indices[0] - indices[1];
  if (integers.Calls(kMul) && (ConstantOf(indices[0]) || ConstantOf(indices[1])))
    index = indices[0] * indices[1];
  // Within these bounds, nothing has wrapped round.
  const bool fits = index && index->bounds().low.low() > INT32_MIN / 2 &&
                    index->bounds().high.high() < INT32_MAX / 2;
  return fits ? index : std::nullopt;
}

}  // namespace tiletune::model
