#include "tuner/model/least_sizes.h"

#include "tuner/model/graph/shape_arithmetic.h"

namespace tiletune::model {
namespace {

// Of one symbol, for one check.
constexpr int64_t kMaxValuesTried = 4096;

// A state starts at its lower bounds, so those must stay.
std::set<std::string> FreeDims(const OnnxGraph& onnx) {
  const std::vector<std::string> all = SymbolicDims(onnx);
  std::set<std::string> names(all.begin(), all.end());
  for (const Declaration& input : onnx.inputs) {
    if (!input.dims || std::ranges::count(onnx.states, input.name, &StatePair::input) == 0)
      continue;
    for (const Dim& dim : *input.dims) {
      if (const auto* name = std::get_if<std::string>(&dim)) names.erase(*name);
    }
  }
  return names;
}

// What is positive in the runs that the check ends, if sizes alone decide that.
std::optional<Size> ExcessOf(const Value& check) {
  const auto* map = check.As<Map>();
  if (map == nullptr || !map->shape.empty() || !map->term.Calls(Function::kCast))
    return std::nullopt;
  const auto* lookup = map->term[0].As<Lookup>();
  if (lookup == nullptr || !lookup->is_check) return std::nullopt;
  const std::optional<Size> index = SizeOfValue(map->term[0][0]);
  return index ? std::optional(*index - lookup->extent + 1) : std::nullopt;
}

// Or else the lower bound.
int64_t FirstThatPasses(const Size& excess, const Symbol& symbol) {
  const int64_t last = std::min(symbol.high, symbol.low + kMaxValuesTried);
  for (int64_t value = symbol.low; value <= last; ++value) {
    if (excess.At([&](const Symbol&) { return value; }) <= 0) return value;
  }
  return symbol.low;
}

}  // namespace

bool RaiseLowerBounds(const OnnxGraph& onnx, const Graph& graph, DimRanges& ranges) {
  const std::set<std::string> free = FreeDims(onnx);
  bool has_moved = false;
  for (const int check : graph.checks) {
    const std::optional<Size> excess = ExcessOf(graph[check]);
    if (!excess || excess->Symbols().size() != 1) continue;
    const Symbol symbol = excess->Symbols().begin()->second;
    if (!free.contains(symbol.name) || !ranges.contains(symbol.name)) continue;
    DimRange& range = ranges.at(symbol.name);
    const int64_t least = FirstThatPasses(*excess, symbol);
    if (least <= range.low) continue;
    range.low = least;
    for (int64_t& usual : range.usual) usual = std::max(usual, least);
    has_moved = true;
  }
  return has_moved;
}

}  // namespace tiletune::model
