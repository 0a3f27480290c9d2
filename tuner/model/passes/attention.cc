// Puts a kernel in the place of attention.

#include <algorithm>
#include <cmath>

#include "kernels/gen/functions.h"
#include "kernels/ops/attention/attention.h"
#include "tuner/model/passes/attention_pattern.h"
#include "tuner/model/passes/causal_masks.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

using enum Function;

constexpr size_t kMaxHeadTerms = 100;
// A factor within this of 1 can move from the queries or the keys to the scores.
constexpr double kMaxMovedFactor = 64;
// Up to here, the kernel has keys in its lanes.
constexpr int64_t kFewQueries = 4;

bool IsScaled(const Term& term) {
  const double size = term.Calls(kMul) ? std::abs(ValueOf(term[1]).value_or(0)) : 0;
  return size >= 1 / kMaxMovedFactor && size <= kMaxMovedFactor;
}

// Back to where the heads are stored. If there is a `scale`, their factors go into it.
Term TraceHeads(const Graph& graph, const Term& heads, Term* scale) {
  Term term = Traced(graph, heads, kMaxHeadTerms, [&](const Term& read) {
    const Term& own = graph[read.As<Read>()->tensor].As<Map>()->term;
    return PastWidening(scale != nullptr && IsScaled(own) ? own[0] : own).As<Read>() != nullptr &&
           TensorsRead(own).size() == 1;
  });
  for (; scale != nullptr && IsScaled(term); term = Term(term[0])) *scale = *scale * term[1];
  return term;
}

// How many neighbouring heads have the same keys and values.
int64_t CountSharers(int64_t heads, const Terms& terms) {
  for (int64_t sharers = heads;; --sharers) {
    if (heads % sharers != 0) continue;
    const int own_axis = kSizeAxis + 1;
    const Substitution split = {{kHeadAxis, PositionOn(kHeadAxis, heads / sharers) * sharers +
                                                PositionOn(own_axis, sharers)}};
    if (std::ranges::none_of(
            terms, [&](const Term& term) { return Substitute(term, split).Uses(own_axis); }))
      return sharers;
  }
}

// With each guard moved off the raw score and on to the reads beside it.
Term WithUnguardedScore(const Term& score) {
  return Rewrite(score, [](const Term& part) {
    const auto* const guard = part.As<Guard>();
    if (guard == nullptr || !HasRawScore(part)) return part;
    const auto flag = [](bool value) { return LiteralOf(value ? 1 : 0, Element::kBool); };
    const auto guarded = [&](const Term& branch, bool is_inside) {
      return Rewrite(branch, [&](const Term& inner) {
        if (inner.As<Read>() == nullptr || inner == UnboundScore()) return inner;
        const Term none = Like(inner, 0);
        return Guarded(part[0], guard->extent, is_inside ? inner : none, is_inside ? none : inner);
      });
    };
    return Select(Guarded(part[0], guard->extent, flag(true), flag(false)), guarded(part[1], true),
                  guarded(part[2], false));
  });
}

class AttentionFuser {
 public:
  AttentionFuser(Graph& graph, Decisions& decisions) : graph_(graph), decisions_(decisions) {}

  void Fuse(int id, AttentionPattern found) {
    node_ = graph_[id].location.node;
    const auto [batch, heads, q, kv] =
        std::tuple(found.shape[0], found.shape[1].fixed(), found.shape[2], found.shape[3]);
    Term scale = LiteralOf(1, Element::kF32);
    // A factor is rounded along with what it multiplies.
    Term* const factors = found.is_bfloat16 ? nullptr : &scale;
    const Term query = TraceHeads(graph_, found.query, factors);
    Terms stored = {TraceHeads(graph_, found.key, factors),
                    TraceHeads(graph_, found.value, nullptr)};
    const bool are_halves = !found.is_bfloat16 && PastWidening(stored[0]) != stored[0] &&
                            PastWidening(stored[1]) != stored[1];
    const int64_t sharers = CountSharers(heads, stored);
    Term score = Replace(found.score, UnboundScore(), UnboundScore() * scale);
    AttentionParams w{.heads = heads,
                      .kv_heads = heads / sharers,
                      .d = found.d,
                      .dv = found.dv,
                      .is_causal = causal_masks_.Take(score, found.shape),
                      .softmax = found.softmax,
                      .dtype = ParseDType(found.is_bfloat16 ? "bf16"
                                          : are_halves      ? "f16w"
                                                            : "f32")};
    AttentionSizes sizes = AttentionSizes::Of(w, batch, q, kv);
    const std::string site =
        "form of " + Spell(Workload::Make<Attention>(w)->Resized(sizes.List().At(&Symbol::usual)));
    if (decisions_.Decide(site, {Topic::kForm, {"fused", "unfused"}, found.nodes}) != 0) return;

    std::map<std::string, int> operands = {
        {"query", AddHeads(query, {batch, heads, q, w.d}, kQueryAxis, 1)}};
    for (size_t i = 0; const auto& [name, size] : {std::pair("key", w.d), {"value", w.dv}}) {
      const Term& term = stored[i++];
      operands[name] =
          AddHeads(are_halves ? term[0] : term, {batch, w.kv_heads, kv, size}, kKeyAxis, sharers);
    }
    w.formula = Bound(SetApart(WithUnguardedScore(score), found.shape), operands);
    // What follows nearly always wants each token's heads side by side.
    sizes.out = {0, q * heads * w.dv, w.dv, heads * w.dv};
    const Sizes by_token = {batch, q, heads, w.dv};
    const int out = graph_.Add(KernelCall{.workload = Workload::Make<Attention>(w)->Resized(
                                              sizes.List().At(&Symbol::usual)),
                                          .operands = operands,
                                          .open_sizes = sizes.List()},
                               by_token, {node_});
    const Terms at = PositionsIn({batch, heads, q, w.dv});
    const Map blend{{batch, heads, q, w.dv},
                    Term(Read{out, by_token}, Element::kF32, {at[0], at[2], at[1], at[3]})};
    graph_.Redefine(id, found.is_transposed ? Transpose(blend, {0, 1, 3, 2}) : blend);
  }

 private:
  // As [batch, head, position, size].
  int AddHeads(const Term& term, const Sizes& shape, ScoreAxis positions, int64_t sharers) {
    const Terms at = PositionsIn(shape);
    return graph_.Add(Map{shape, Substitute(term, {{kHeadAxis, at[1] * sharers},
                                                   {positions, at[2]},
                                                   {kSizeAxis, at[3]}})},
                      {node_});
  }

  // What the kernel would be slow to work out becomes a value of its own: a guard, a type that
  // shaders lack, and a read across the rows of a matrix.
  Term SetApart(const Term& part, const Sizes& shape) {
    const bool has_few_queries = shape[kQueryAxis].high() <= kFewQueries;
    const auto is_slow = [&](const Term& inner) {
      if (inner.As<Read>() == nullptr) return inner.As<Guard>() != nullptr;
      const int axis = has_few_queries ? kKeyAxis : kQueryAxis;
      return inner.Uses(axis) && StrideAlong(OffsetOf(inner), axis) != 1;
    };
    const auto lacks_type = [](const Term& inner) {
      return !inner.is_index() && WhyNotInShader(inner).has_value();
    };
    if (!HasRawScore(part) && !lacks_type(part) &&
        (is_slow(part) || std::ranges::any_of(part.args(), lacks_type)))
      return Stored(part, shape, has_few_queries);
    if (part.As<Call>() == nullptr || part[0].is_index()) return part;
    Terms args;
    for (const Term& arg : part.args()) args.push_back(SetApart(arg, shape));
    return {part.kind(), part.element(), args};
  }

  // Layers that have the same mask share it.
  Term Stored(const Term& term, Sizes shape, bool are_keys_last) {
    for (int axis = 0; Size & extent : shape) extent = term.Uses(axis++) ? extent : 1;
    const std::vector<int> order =
        are_keys_last ? std::vector{0, 1, 2, 3} : std::vector{0, 1, 3, 2};
    const Map map = Transpose({shape, term}, order);
    const auto [known, is_new] = stored_.try_emplace(map.term.digest());
    if (is_new) known->second = graph_.Add(map, {node_});
    const Terms at = PositionsIn(shape);
    return {
        Read{known->second, map.shape}, term.element(), {at[0], at[1], at[order[2]], at[order[3]]}};
  }

  // With its tensors numbered as the kernel's operands.
  static Term Bound(const Term& score, std::map<std::string, int>& operands) {
    std::map<int, int> numbers;
    return Rewrite(score, [&](const Term& part) {
      const auto* const read = part.As<Read>();
      if (read == nullptr) return part;
      if (part == UnboundScore()) return RawScore();
      const int number =
          numbers.try_emplace(read->tensor, kFirstUnnamed + numbers.size()).first->second;
      const Term own(Read{number, read->shape}, part.element(), part.args());
      operands[OperandName(own)] = read->tensor;
      return own;
    });
  }

  Graph& graph_;
  Decisions& decisions_;
  std::string node_;
  std::map<Digest, int> stored_;
  CausalMasks causal_masks_{graph_};
};

}  // namespace

void FuseAttention(Graph& graph, Decisions& decisions) {
  const std::vector<std::set<int>> readers = graph.Readers();
  AttentionFuser fuser(graph, decisions);
  for (const int id : graph.Steps()) {
    if (std::optional<AttentionPattern> found = FindAttention(graph, id, readers))
      fuser.Fuse(id, *std::move(found));
  }
}

}  // namespace tiletune::model
