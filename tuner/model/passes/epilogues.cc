#include <algorithm>

#include "common/error.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

using enum Function;

// A step that a part of the map carries out on the product's result.
struct Match {
  Term part;
  EpilogueStep step;
  // By the name of the workload's input.
  std::map<std::string, Term> operands;
};

// The other operand, where the term is a call on this one.
std::optional<Term> Beside(const Term& term, Function function, const Term& operand) {
  if (!term.Calls(function) || (term[0] == operand) == (term[1] == operand)) return std::nullopt;
  return term[0] == operand ? term[1] : term[0];
}

// The user's spelling has every rule on which steps may go together.
bool IsValid(const Workload& workload) try {
  return ParseWorkloads(Spell(workload)).front() == workload;
} catch (const InputError&) {
  return false;
}

class Peeler {
 public:
  Peeler(Graph& graph, int call, int reader)
      : graph_(graph),
        id_(call),
        reader_(reader),
        map_(*graph[reader].As<Map>()),
        offset_(OffsetOf(map_.shape, PositionsIn(map_.shape))),
        sums_(ReadInOrder(graph, call, map_.shape)) {
    map_.term = Rewrite(map_.term, [&](const Term& part) {
      return part.As<Read>() != nullptr && part.As<Read>()->tensor == id_ &&
                     OffsetOf(part) == offset_
                 ? sums_
                 : part;
    });
  }

  // Moves one step, which must be all that reads the result. The longest is tried first.
  bool Peel() {
    const Terms parts = Subterms(map_.term);
    return std::any_of(parts.rbegin(), parts.rend(), [&](const Term& part) {
      const std::optional<Match> match = Recognise(part);
      return match && Move(*match);
    });
  }

 private:
  const Workload& workload() const { return graph_[id_].As<KernelCall>()->workload; }

  bool IsReadAt(const Term& term, const Term& offset, int64_t size) const {
    const auto* read = term.As<Read>();
    return read != nullptr && read->tensor != id_ && graph_[read->tensor].size() == size &&
           OffsetOf(term) == offset;
  }

  // Constant halves are widened ahead.
  bool IsByColumn(const Term& term) const {
    if (term.Calls(kCast) && term[0].element() == Element::kF16 && term[0].As<Read>() != nullptr)
      return graph_[term[0].As<Read>()->tensor].is_constant && IsByColumn(term[0]);
    return term.As<Literal>() != nullptr ||
           IsReadAt(term, Remainder(offset_, workload().n), workload().n);
  }

  std::optional<Match> Recognise(const Term& part) const {
    const Term& x = sums_;
    if (const std::optional<Term> other = Beside(part, kAdd, x)) {
      if (IsByColumn(*other)) return Match{part, {StepKind::kBias}, {{"bias", *other}}};
      if (IsReadAt(*other, offset_, graph_[id_].size()))
        return Match{part, {StepKind::kResidual}, {{"residual", *other}}};
    }
    if (const std::optional<Term> factor = Beside(part, kMul, x); factor && ValueOf(*factor))
      return Match{part, {StepKind::kMul, static_cast<float>(*ValueOf(*factor))}};
    if (part == Max(x, 0)) return Match{part, {StepKind::kRelu}};
    if (x.element() != Element::kF32) return RecogniseRequantising(part);
    if (part == Min(Max(x, 0), 6)) return Match{part, {StepKind::kRelu6}};
    if (part == Apply(kGelu, {x})) return Match{part, {StepKind::kGelu}};
    if (Beside(part, kMul, x) == Apply(kSigmoid, {x})) return Match{part, {StepKind::kSilu}};
    if (part == Apply(kSigmoid, {x})) return Match{part, {StepKind::kSigmoid}};
    if (part == Apply(kTanh, {x})) return Match{part, {StepKind::kTanh}};
    return std::nullopt;
  }

  std::optional<Match> RecogniseRequantising(const Term& part) const {
    if (!part.Calls(kQuantise) || part.element() != workload().dtype.data) return std::nullopt;
    const std::optional<Term> scale = Beside(part[0], kMul, Cast(sums_, Element::kF32));
    const bool has_one_point = part[1].As<Literal>() != nullptr || IsReadAt(part[1], 0, 1);
    if (!scale || !IsByColumn(*scale) || !has_one_point) return std::nullopt;
    return Match{part, {StepKind::kRequant}, {{"scale", *scale}, {kOutZeroPoint, part[1]}}};
  }

  // The term is a read, a literal, or a constant that is widened.
  int OperandFor(const Term& term, const Shape& shape) {
    if (const auto* read = term.As<Read>()) return read->tensor;
    if (!term.Calls(kCast)) return graph_.Add(Map{shape, term});
    const Term halves = ReadInOrder(graph_, term[0].As<Read>()->tensor, shape);
    return graph_.Add(Map{shape, Cast(halves, term.element())});
  }

  bool Move(const Match& match) {
    KernelCall call = *graph_[id_].As<KernelCall>();
    call.workload.epilogue.push_back(match.step);
    // While it is checked that nothing else reads the old result, the new one is read from no
    // value.
    const auto read_from = [&](int value) {
      return Term(Read{value, map_.shape}, match.part.element(), PositionsIn(map_.shape));
    };
    const Terms others = TensorsRead(Replace(map_.term, match.part, read_from(-1)));
    const auto reads_result = [&](const Term& read) { return read.As<Read>()->tensor == id_; };
    if (std::ranges::any_of(others, reads_result) || !IsValid(call.workload)) return false;

    for (const auto& [name, term] : match.operands) {
      const Shape shape = {name == kOutZeroPoint ? 1 : call.workload.n};
      call.operands[name] = OperandFor(term, shape);
    }
    graph_.Redefine(id_, call);
    graph_.location(id_).tensor.clear();
    graph_.Redefine(reader_, Map{map_.shape, Replace(map_.term, match.part, read_from(id_))});
    return true;
  }

  Graph& graph_;
  const int id_;
  const int reader_;
  Map map_;
  const Term offset_;
  const Term sums_;
};

// Where nothing is left of the map, the product takes its place.
bool FuseOne(Graph& graph, int id, const std::set<int>& readers) {
  const int reader = *readers.begin();
  if (graph[id].As<KernelCall>() == nullptr || readers.size() > 1 || reader == Graph::kCaller)
    return false;
  const auto* map = graph[reader].As<Map>();
  if (map == nullptr || graph[reader].size() != graph[id].size() || !map->unroll.empty())
    return false;
  bool has_changed = false;
  while (Peeler(graph, id, reader).Peel()) has_changed = true;
  if (AliasOf(graph, *graph[reader].As<Map>()) != id) return has_changed;
  graph.Redefine(reader, *graph[id].As<KernelCall>());
  graph.location(reader).node = graph[id].location.node;
  return true;
}

}  // namespace

// A sum of two products can only become one's residual when the other has taken its own bias.
void FuseEpilogues(Graph& graph) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    const std::vector<std::set<int>> readers = graph.Readers();
    std::set<int> changed;
    for (const int id : graph.Steps()) {
      const int reader = *readers[id].begin();
      if (changed.contains(reader) || !FuseOne(graph, id, readers[id])) continue;
      changed.insert({id, reader});
      has_changed = true;
    }
  }
}

}  // namespace tiletune::model
