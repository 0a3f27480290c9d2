// Maps into the maps that read them.

#include <algorithm>
#include <ranges>
#include <set>

#include "kernels/map/byte_table.h"
#include "tuner/model/passes/passes.h"

namespace tiletune::model {
namespace {

// Beyond this a kernel takes long to compile, and runs out of registers.
constexpr size_t kMaxTerms = 300;

// To store an element and load it again costs about as much as this many operations.
constexpr double kStoreCost = 4;
// A read, two casts, the zero point and the scale.
constexpr double kDequantisingCost = 5;
constexpr double kMaxRereads = 9;

Terms ReadsOf(const Map& reader, int value) {
  Terms reads = Subterms(reader.term);
  std::erase_if(reads, [&](const Term& part) { return !IsReadOf(part, value); });
  return reads;
}

// The axes of the loops that a part of the map is within.
Sizes LoopsAround(const Map& map, const Term& part) {
  Sizes loops = map.shape;
  if ((part.axes() & ~kOwnAxes) != 0) return loops;
  while (!loops.empty() && !part.Uses(static_cast<int>(loops.size()) - 1)) loops.pop_back();
  return loops;
}

// Whether it takes each element of the source once, in order.
bool IsInOrder(const Map& reader, const Term& read, const Map& source) {
  const Sizes loops = LoopsAround(reader, read);
  return ElementCount(loops) == ElementCount(source.shape) &&
         OffsetOf(read) == OffsetOf(loops, PositionsIn(loops));
}

bool HasGuards(const Map& map) {
  return std::ranges::any_of(Subterms(map.term),
                             [](const Term& part) { return part.As<Guard>() != nullptr; });
}

// A reduction is worked out as far outside the map's loops as it can be, as a row's maximum is.
double CountEvaluations(const Map& reader, const Term& read) {
  const auto holds_it = [&](const Term& part) {
    return part.As<Reduction>() != nullptr && std::ranges::count(Subterms(part), read) > 0;
  };
  const Terms parts = Subterms(reader.term);
  const auto outermost = std::ranges::find_if(parts.rbegin(), parts.rend(), holds_it);
  const bool is_hoisted = (read.axes() & ~kOwnAxes) != 0 && !HasGuards(reader);
  double count = Roughly(ElementCount(LoopsAround(reader, is_hoisted ? *outermost : read)));
  for (const Term& part : Subterms(read)) {
    if (part.As<Position>() != nullptr && AxisOf(part) >= kMaxRank)
      count *= Roughly(ExtentOf(part));
  }
  return count;
}

// A table is only fast among other bytes.
bool CanJoin(const Map& source, const Map& reader, size_t reads) {
  return !KeyOfTable(source.term) && !KeyOfTable(reader.term) &&
         reads * Subterms(source.term).size() + Subterms(reader.term).size() <= kMaxTerms;
}

// Then the bytes are read where they lie, and never stored as floats.
bool OnlyDequantises(const Map& map) {
  const Terms reads = TensorsRead(map.term);
  return map.term.element() == Element::kF32 && reads.size() == 1 && IsByte(reads[0].element()) &&
         CountOperations({{}, map.term}) <= kDequantisingCost;
}

// A reduction, or a guard, is only fast in the loops that were chosen for it.
bool Pays(const Map& source, int value, std::span<const Map* const> readers) {
  const bool is_delicate = source.term.reduced_axes() != 0 || HasGuards(source);
  double evaluations = 0;
  for (const Map* reader : readers) {
    const Terms reads = ReadsOf(*reader, value);
    if (!CanJoin(source, *reader, reads.size()) || !reader->unroll.empty()) return false;
    for (const Term& read : reads) {
      if (is_delicate && (!IsInOrder(*reader, read, source) || HasGuards(*reader))) return false;
      evaluations += CountEvaluations(*reader, read);
    }
  }
  const double times = evaluations / Roughly(ElementCount(source.shape));
  const double cost = CountOperations({{}, source.term});
  return times <= 1 || (!is_delicate && (times * cost <= cost + kStoreCost ||
                                         (OnlyDequantises(source) && times <= kMaxRereads)));
}

}  // namespace

// The two take the source's shape, since that may be unrolled.
void FuseChains(Graph& graph) {
  const std::vector<std::set<int>> readers = graph.Readers();
  for (const int id : graph.Steps()) {
    const auto* source = graph[id].As<Map>();
    if (source == nullptr || readers[id].size() != 1 || readers[id].contains(Graph::kCaller))
      continue;
    const int reader_id = *readers[id].begin();
    const auto* reader = graph[reader_id].As<Map>();
    if (reader == nullptr || graph[reader_id].size() != graph[id].size() || !reader->unroll.empty())
      continue;
    const Terms reads = ReadsOf(*reader, id);
    if (reads.size() != 1 || !IsInOrder(*reader, reads[0], *source) || HasGuards(*reader)) continue;
    if (source->unroll.empty()) {
      if (!CanJoin(*source, *reader, 1)) continue;
      graph.Redefine(reader_id, Map{reader->shape, Inline(reader->term, id, *source)});
    } else if (reader->term.reduced_axes() == 0 && Subterms(reader->term).size() < kMaxTerms / 8) {
      const Term in_order =
          Inline(ReadInOrder(graph, reader_id, source->shape), reader_id, *reader);
      graph.Redefine(reader_id, Map{source->shape, Inline(in_order, id, *source), source->unroll});
    }
  }
}

// From the last step back, so that each is judged by the readers that it will really have.
void FuseTheRest(Graph& graph) {
  std::vector<std::set<int>> readers = graph.Readers();
  const std::vector<int> steps = graph.Steps();
  for (const int id : steps | std::views::reverse) {
    const auto* source = graph[id].As<Map>();
    if (source == nullptr || !source->unroll.empty() || readers[id].contains(Graph::kCaller))
      continue;
    std::vector<const Map*> maps;
    for (const int reader : readers[id]) maps.push_back(graph[reader].As<Map>());
    if (std::ranges::count(maps, nullptr) > 0 || !Pays(*source, id, maps)) continue;
    for (const int reader : readers[id]) {
      const Map& map = *graph[reader].As<Map>();
      graph.Redefine(reader, Map{map.shape, Inline(map.term, id, *source)});
    }
    for (const int read : graph[id].Reads()) {
      readers[read].erase(id);
      readers[read].insert(readers[id].begin(), readers[id].end());
    }
  }
}

void FuseAppends(Graph& graph) {
  const std::vector<std::set<int>> readers = graph.Readers();
  for (const int id : graph.Steps()) {
    if (graph[id].As<Append>() == nullptr) continue;
    Append append = *graph[id].As<Append>();
    for (const int read : graph[id].Reads()) {
      const auto* source = graph[read].As<Map>();
      if (source != nullptr && !graph[read].is_constant && readers[read].size() == 1 &&
          source->unroll.empty() && source->term.reduced_axes() == 0)
        append.part.term = Inline(append.part.term, read, *source);
    }
    graph.Redefine(id, append);
  }
}

}  // namespace tiletune::model
