// Maps into the epilogues of the kernels whose results they read. What can be spelled as steps goes
// first, since that is what gets tuned. Then any formula that makes up the rest of a map follows.

#include <algorithm>

#include "common/error.h"
#include "kernels/map/formula.h"
#include "kernels/map/index.h"
#include "kernels/map/rewrite.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

// A formula is written out for each vector of a register tile, and its operands are buffers, of
// which a GPU may have few.
constexpr double kMaxOperations = 48;
constexpr size_t kMaxOperands = 4;

// What stands for each read of a pattern, by tensor.
using Matches = std::map<int, std::pair<Term, Term>>;

bool Match(const Term& pattern, const Term& part, Matches& matches) {
  if (pattern.element() != part.element()) return false;
  if (const auto* read = pattern.As<Read>())
    return matches.try_emplace(read->tensor, pattern, part).first->second.second == part;
  const auto* call = pattern.As<Call>();
  if (call == nullptr || !part.Calls(call->function)) return pattern == part;
  const auto match_all = [&](const Terms& args) {
    Matches tried = matches;
    const auto match = [&](const Term& a, const Term& b) { return Match(a, b, tried); };
    if (!std::ranges::equal(pattern.args(), args, match)) return false;
    matches = tried;
    return true;
  };
  const bool commutes = call->function == Function::kAdd || call->function == Function::kMul;
  return match_all(part.args()) || (commutes && match_all({part[1], part[0]}));
}

class Fuser {
 public:
  Fuser(Graph& graph, int id, int reader)
      : graph_(graph),
        id_(id),
        reader_(reader),
        call_(*graph[id].As<KernelCall>()),
        epilogue_(*call_.workload->epilogue()),
        map_(*graph[reader].As<Map>()),
        offset_(OffsetOf(map_.shape, PositionsIn(map_.shape))),
        result_(ReadInOrder(graph, id, map_.shape)) {
    map_.term = Rewrite(map_.term, [&](const Term& part) {
      return IsReadOf(part, id_) && OffsetOf(part) == offset_ ? result_ : part;
    });
  }

  // Moves one step, which must be all that reads the result. The longest is tried first.
  bool MoveStep() {
    if (epilogue_.formula || TraitsOf(result_.element()).bytes < 4) return false;
    for (const Terms parts = Subterms(map_.term); const Term& part : parts | std::views::reverse) {
      for (const StepKind kind : StepsFor(result_.element())) {
        if (TryStep(kind, part)) return true;
      }
    }
    return false;
  }

  // Moves the whole map, or else as much as makes bytes of the result.
  bool MoveFormula(Decisions& decisions) {
    if (MoveFormula(map_.term, decisions)) return true;
    const auto quantises_result = [&](const Term& part) {
      return part.Calls(Function::kQuantise) && std::ranges::count(Subterms(part), result_) > 0;
    };
    const Terms parts = Subterms(map_.term);
    const auto first = std::ranges::find_if(parts, quantises_result);
    return first != parts.end() && *first != map_.term && MoveFormula(*first, decisions);
  }

 private:
  bool MoveFormula(const Term& moved, Decisions& decisions) {
    if (moved == result_ || moved.element() == Element::kBool) return false;
    const Term before = epilogue_.formula.value_or(ReadSums(result_.element()));
    const auto first = static_cast<int>(kFirstUnnamed + OperandsOf(before).size());
    Matches operands;
    std::map<Digest, Term> reads = {{result_.digest(), before}};
    for (const Term& part : Subterms(moved, std::not_fn(&Term::is_index))) {
      if (part == result_ || SuitsEpilogue(part)) continue;
      const std::optional<Indexing> indexing = IndexingOf(part);
      if (!indexing || WhyNotInShader(part) || part.element() == Element::kBool) return false;
      const int tensor = first + static_cast<int>(operands.size());
      const Term read = ReadOperand(tensor, part.element(), *indexing);
      operands.try_emplace(tensor, read, part);
      reads.emplace(part.digest(), read);
    }
    const Term formula = Rewrite(moved, [&](const Term& part) {
      return part.As<Read>() != nullptr ? reads.at(part.digest()) : part;
    });
    const Epilogue epilogue{epilogue_.steps, epilogue_.is_strict, formula};
    const Term whole = TermOf(epilogue, call_.workload->dtype());
    return CountOperations({{}, whole}) <= kMaxOperations &&
           OperandsOf(whole).size() <= kMaxOperands && ShouldFuse(formula, decisions) &&
           Move(moved, epilogue, operands);
  }

  // Bytes are so cheap to read again that a step of its own is usually faster.
  bool ShouldFuse(const Term& formula, Decisions& decisions) const {
    const bool is_usual = !IsByte(result_.element());
    const std::string site =
        fmt::format("formula of {} operations after {}", CountOperations({{}, formula}),
                    Spell(Tunable(call_.workload)));
    const std::vector<std::string> options = {is_usual ? "fused" : "apart",
                                              is_usual ? "apart" : "fused"};
    const std::set<std::string> nodes = {graph_[id_].location.node, graph_[reader_].location.node};
    return options[decisions.Decide(site, {Topic::kFusion, options, nodes})] == "fused";
  }

  // A division has become a product already, where it may.
  static std::vector<StepKind> StepsFor(Element element) {
    using enum StepKind;
    if (element == Element::kI32) return {kBias, kResidual, kRelu, kRequant};
    return {kBias, kResidual, kMul, kRelu, kRelu6, kGelu, kSilu, kSigmoid, kTanh};
  }

  // How many values an operand has, and which of them goes with each element of the map.
  std::pair<Size, Term> Layout(Indexing indexing) const {
    const Size size = graph_[id_].size();
    const Size columns = call_.Columns();
    switch (indexing) {
      case Indexing::kScalar: return {1, 0};
      case Indexing::kByRow: return {size / columns, FloorDivide(offset_, columns)};
      case Indexing::kByColumn: return {columns, Remainder(offset_, columns)};
      case Indexing::kByElement: break;
    }
    return {size, offset_};
  }

  bool IsReadAs(const Term& part, Indexing indexing) const {
    const auto* read = part.As<Read>();
    if (read == nullptr || read->tensor == id_) return false;
    const auto [size, offset] = Layout(indexing);
    return graph_[read->tensor].size() == size && OffsetOf(part) == offset &&
           graph_[read->tensor].element == part.element();
  }

  std::optional<Indexing> IndexingOf(const Term& part) const {
    using enum Indexing;
    for (const Indexing indexing : {kScalar, kByColumn, kByRow, kByElement}) {
      if (IsReadAs(part, indexing)) return indexing;
    }
    return std::nullopt;
  }

  // A step's small operands may also be made ahead: from a literal, or from constant halves.
  bool CanStandFor(const Term& part, Indexing indexing) const {
    if (IsReadAs(part, indexing)) return true;
    if (indexing == Indexing::kByElement) return false;
    return part.As<Literal>() != nullptr ||
           (part.Calls(Function::kCast) && part[0].element() == Element::kF16 &&
            IsReadAs(part[0], indexing) && graph_[part[0].As<Read>()->tensor].is_constant);
  }

  bool TryStep(StepKind kind, const Term& part) {
    const Term x = ReadSums(result_.element());
    const Term constant = ReadOperand(kFirstUnnamed, x.element(), Indexing::kScalar);
    const DType dtype = call_.workload->dtype();
    const Term pattern = kind == StepKind::kSilu ? x * Apply(Function::kSigmoid, {x})
                                                 : FormulaOf(kind, x, constant, dtype);
    Matches matches = {{kSums, {x, result_}}};
    if (!Match(pattern, part, matches)) return false;
    matches.erase(kSums);

    Epilogue epilogue = epilogue_;
    epilogue.steps.push_back({kind});
    if (const auto factor = matches.extract(kFirstUnnamed)) {
      if (!ValueOf(factor.mapped().second)) return false;
      epilogue.steps.back().constant = static_cast<float>(*ValueOf(factor.mapped().second));
    }
    for (const auto& [read, operand] : matches | std::views::values) {
      if (!CanStandFor(operand, tiletune::IndexingOf(read))) return false;
    }
    try {
      CheckSteps(epilogue.steps, dtype);
    } catch (const InputError&) {
      return false;  // No workload has these steps together.
    }
    return Move(part, epilogue, matches);
  }

  // The operand is as CanStandFor allows.
  int ValueFor(const Term& read, const Term& operand) {
    if (operand.As<Read>() != nullptr) return operand.As<Read>()->tensor;
    const Sizes shape = {Layout(tiletune::IndexingOf(read)).first};
    if (operand.As<Literal>() != nullptr) return graph_.Add(Map{shape, operand});
    const Term halves = ReadInOrder(graph_, operand[0].As<Read>()->tensor, shape);
    return graph_.Add(Map{shape, Cast(halves, operand.element())});
  }

  bool Move(const Term& part, const Epilogue& epilogue, const Matches& operands) {
    // While it is checked that nothing else reads the old result, the new one is read from no
    // value.
    const auto rest_with = [&](int value) {
      return Replace(map_.term, part,
                     Term(Read{value, map_.shape}, part.element(), PositionsIn(map_.shape)));
    };
    if (std::ranges::any_of(TensorsRead(rest_with(-1)),
                            [&](const Term& t) { return IsReadOf(t, id_); }))
      return false;

    call_.workload = call_.workload->WithEpilogue(epilogue);
    for (const auto& [read, operand] : operands | std::views::values)
      call_.operands[OperandName(read)] = ValueFor(read, operand);
    graph_.Redefine(id_, call_);
    graph_.location(id_).tensor.clear();
    graph_.Redefine(reader_, Map{map_.shape, rest_with(id_)});
    return true;
  }

  Graph& graph_;
  const int id_;
  const int reader_;
  KernelCall call_;
  const Epilogue epilogue_;
  Map map_;
  const Term offset_;
  // What the kernel gives so far, as the map reads it.
  const Term result_;
};

// Where nothing is left of the map, the kernel takes its place. With no decisions, only steps move.
bool FuseOne(Graph& graph, int id, const std::set<int>& readers, Decisions* of_formulas) {
  const int reader = *readers.begin();
  const auto* call = graph[id].As<KernelCall>();
  if (call == nullptr || call->workload->epilogue() == nullptr || readers.size() > 1 ||
      reader == Graph::kCaller)
    return false;
  const auto* map = graph[reader].As<Map>();
  if (map == nullptr || graph[reader].size() != graph[id].size() || !map->unroll.empty())
    return false;
  bool has_changed = false;
  while (Fuser(graph, id, reader).MoveStep()) has_changed = true;
  if (of_formulas != nullptr && Fuser(graph, id, reader).MoveFormula(*of_formulas))
    has_changed = true;
  if (PastAlias(graph, reader) != id) return has_changed;
  graph.Redefine(reader, *graph[id].As<KernelCall>());
  graph.location(reader).node = graph[id].location.node;
  return true;
}

// A sum of two products can only become one's residual when the other has taken its own bias.
void FuseAll(Graph& graph, Decisions* of_formulas) {
  for (bool has_changed = true; std::exchange(has_changed, false);) {
    const std::vector<std::set<int>> readers = graph.Readers();
    std::set<int> changed;
    for (const int id : graph.Steps()) {
      const int reader = *readers[id].begin();
      if (changed.contains(reader) || !FuseOne(graph, id, readers[id], of_formulas)) continue;
      changed.insert({id, reader});
      has_changed = true;
    }
  }
}

}  // namespace

void FuseSteps(Graph& graph) { FuseAll(graph, nullptr); }
void FuseFormulas(Graph& graph, Decisions& decisions) { FuseAll(graph, &decisions); }

}  // namespace tiletune::model
