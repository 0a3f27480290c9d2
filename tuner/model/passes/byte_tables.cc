// An activation between 8-bit layers has only 256 results, which are worked out ahead.

#include "kernels/map/byte_table.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

// A lookup costs less than this many operations in floats.
constexpr double kLeastOperations = 10;
constexpr size_t kMaxTabledTerms = 300;

// A formula of one byte, which it reads as the one element of that value.
struct OfByte {
  int source;
  Term formula;
};

Term ByteOf(const Graph& graph, int source) {
  return {Read{source, {}}, graph[source].element, {}};
}

// `known` has those of the steps before.
std::optional<OfByte> AsOfByte(const Graph& graph, const Map& map,
                               const std::map<int, OfByte>& known) {
  const Term offset = OffsetOf(map.shape, PositionsIn(map.shape));
  std::set<int> sources;
  std::map<Digest, Term> formulas;
  for (const Term& part : Subterms(map.term, std::not_fn(&Term::is_index))) {
    if (part.As<Literal>() != nullptr) continue;
    if (part.As<Call>() != nullptr && std::ranges::none_of(part.args(), &Term::is_index)) continue;
    const auto* const read = part.As<Read>();
    if (read == nullptr || OffsetOf(part) != offset ||
        graph[read->tensor].size() != ElementCount(map.shape))
      return std::nullopt;
    const auto earlier = known.find(read->tensor);
    if (earlier == known.end() && !IsByte(part.element())) return std::nullopt;
    const OfByte of = earlier != known.end() ? earlier->second
                                             : OfByte{read->tensor, ByteOf(graph, read->tensor)};
    sources.insert(of.source);
    formulas.emplace(part.digest(), of.formula);
  }
  if (sources.size() != 1) return std::nullopt;
  const Term formula = Rewrite(map.term, [&](const Term& part) {
    return part.As<Read>() != nullptr ? formulas.at(part.digest()) : part;
  });
  if (Subterms(formula).size() > kMaxTabledTerms) return std::nullopt;
  return OfByte{*sources.begin(), formula};
}

}  // namespace

void TabulateBytes(Graph& graph) {
  std::map<int, OfByte> known;
  for (const int id : graph.Steps()) {
    const auto* const map = graph[id].As<Map>();
    const std::optional<OfByte> of = map != nullptr ? AsOfByte(graph, *map, known) : std::nullopt;
    if (!of) continue;
    known.emplace(id, *of);
    const Element element = graph[id].element;
    if (!IsByte(element) || CountOperations({{}, of->formula}) < kLeastOperations ||
        Roughly(graph[id].size()) < 256)
      continue;
    const Sizes shape = map->shape;
    const int table = graph.Add(TableOf(of->formula, ByteOf(graph, of->source)));
    graph.Redefine(id,
                   Map{shape, ReadTable(table, element, ReadInOrder(graph, of->source, shape))});
  }
}

}  // namespace tiletune::model
